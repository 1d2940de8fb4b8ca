"""Optuna's side of a search: which configuration comes next, and which trial stops early.

It offers `study.Study`, `study.read_journal` and `scoring.validation_folds`.
"""
