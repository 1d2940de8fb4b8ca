"""Turning a search space's YAML and the command's options into a validated plan.

`plan.make_plan` takes three steps: `parsing.parse`, `sources.load_dataset` and `plan.resolve`.
`spec` declares the keys, `space.Variant` is a row of the leaderboard, and `summary` describes a
plan. Error messages are collected in lists called "faults", so that the user sees all at once.
"""
