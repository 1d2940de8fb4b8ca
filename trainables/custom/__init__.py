"""Users' own estimators, in cblearn's convention: fitting to triplets sets the embedding.

The family is `family.Custom`. The user's code is imported only for a fit, or for the check that
precedes the fits.
"""
