"""A fitted model under the user's ids, which the estimator, the commands and the findings share.

`model.FittedModel` predicts, `notices` says where its predictions are in doubt, and `new_objects`
embeds objects that it never saw.
"""
