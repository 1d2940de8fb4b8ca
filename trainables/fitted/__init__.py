"""A fitted model with the user's ids, shared by the estimator, the commands and the findings.

`model.FittedModel` predicts, `notices` warns about doubtful predictions, and `new_objects` embeds
objects that were not in the training data.
"""
