"""The experiment of the Crowd-STE paper (Li, Endo and Kashima, ICONIP 2021).

It offers `experiment.run_experiment`, which runs each `protocol.fit_grid` and writes the `tables`
with the `published` figures.
"""
