"""Optuna's side of a search: which configuration comes next, and which trial stops early.

It offers `study.Study`, `study.read_journal`, and a trial's `pruning.Limits` and
`scoring.ValidationFolds`.
"""
