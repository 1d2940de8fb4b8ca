"""The simulated experiments of the multiview paper (Lu, Li, Takeuchi and Kashima, WWW 2023).

It offers `experiment.run_experiment`, which runs each `protocol.fit_and_score` of a `recipe` and
writes the `tables` with the `published` figures.
"""
