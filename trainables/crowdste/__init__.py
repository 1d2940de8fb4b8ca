"""Crowd-(t)STE (Li, Endo and Kashima, ICONIP 2021) and its STE and t-STE baselines.

`family.CrowdSTE` fits a `model.CrowdSTEModel`. The loss is defined by trainables/likelihood.py,
`parameters.abilities`, `parameters.clarities` and `prior.penalty`. For speed it is implemented
again in the compiled backend `fused` and the GPU backend `batched`, so a new term must be added to
both.
"""
