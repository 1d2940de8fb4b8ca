"""The check of a GPU, which needs neither Ray nor Optuna, and no file of answers."""
