"""From a space's YAML and the command's options to a checked plan, with its answers and split.

`plan.make_plan` takes the three steps `parsing.parse`, `sources.load_dataset` and `plan.resolve`.
`spec` has the keys, `space.Variant` is a row of the leaderboard, and `summary` describes a plan.
"""
