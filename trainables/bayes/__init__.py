"""A Bayesian model family that learns its own dimension and quantifies its uncertainty.

`terms` and `likelihood` define the model, and `fused` is the compiled pass over the answers.
`family.Bayes` fits a `model.BayesModel` through `training.Training`. On a CPU, only `features`
need torch.
"""
