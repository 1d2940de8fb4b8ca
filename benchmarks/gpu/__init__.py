"""A check of a GPU, which needs no Ray, Optuna or file of answers."""
