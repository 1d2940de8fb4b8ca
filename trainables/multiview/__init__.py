"""The multiview network of Lu, Li, Takeuchi and Kashima, WWW 2023.

`family.Multiview` fits a `model.MultiviewModel` through `training.Training`.
`likelihood.Likelihood` defines the model, and `encoders.Network` embeds images.
"""
