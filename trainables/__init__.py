"""What is fitted: answers, model families and their scores. Imports neither Ray nor Optuna."""
