"""Users' own estimators, in cblearn's convention: a fit to triplets sets the embedding.

It offers `family.Custom`. Only a fit, or the check before one, imports the user's code.
"""
