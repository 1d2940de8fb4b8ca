"""A Bayesian family that learns its own dimension, and says how sure it is.

`likelihood` and `posterior` define the model in torch, and `fused` is the compiled twin of the pass
over the answers. `family.Bayes` fits a `model.BayesModel` through `training.Training`.
"""
