"""The experiment of the Crowd-STE paper, run without Ray.

It offers `experiment.run_experiment`, which runs each `protocol.repeat` and writes the tables.
"""
