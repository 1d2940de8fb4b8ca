"""Scores of fitted models and their uncertainty, for any family.

`metrics.score` scores held-out answers, `intervals.Clustering` gives intervals, and
`ceiling.noise_ceiling` estimates the best score. `crossed.CrossedSampling` and `rsa.ChoiceRates`
are used to compare outside models. `care.careless_probability` judges workers, and
`evaluation.measures` and `categories.category_accuracy` judge a map by its objects' labels.
`viewpoints.examine`, `associations.associations` and `extrapolation.projected_gains` give findings.
"""
