"""Optuna's side of a search: which configuration comes next, and which trial stops early.

It offers `study.Study`, `study.read_journal`, `scoring.validation_folds` and
`warm_start.starting_points`.
"""
