"""The Bayesian family and the space auto, measured."""
