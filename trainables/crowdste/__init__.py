"""Crowd-(t)STE (Li, Endo and Kashima, ICONIP 2021) and its STE and t-STE baselines.

`family.CrowdSTE` fits a `model.CrowdSTEModel`. The loss is defined by trainables/likelihood.py,
`parameters.abilities`, `parameters.clarities` and `prior.penalty`. The packages `fused` and
`batched` restate it for speed, so a new term goes into them too.
"""
