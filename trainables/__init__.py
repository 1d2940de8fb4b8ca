"""The data, the model families and their metrics. Nothing here depends on the search.

`registry.FAMILIES` holds the model families, `contract.Family` is their interface, and
`contract.Family.fit_model` fits one model. `data` reads answers, and `stats` scores models. Only
the module tune.py imports Ray, and no module imports Optuna.
"""
