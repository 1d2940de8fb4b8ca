"""A Bayesian family that learns its own dimension, and says how sure it is.

`terms` and `likelihood` define the model, and `fused` is the compiled pass over the answers.
`family.Bayes` fits a `model.BayesModel` through `training.Training`. On a CPU, only `features`
need torch.
"""
