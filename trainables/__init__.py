"""What a search fits: answers, model families and their scores. It imports neither Ray nor Optuna.

`registry.FAMILIES` holds the families, `contract.Family` says what each provides, and
`contract.Family.fit_model` fits one model. `data` reads answers, and `stats` scores models.
"""
