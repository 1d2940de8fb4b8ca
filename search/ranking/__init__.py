"""Which trial wins, and how sure that is.

It offers `records.Record`, `leaderboard.Leaderboard`, the rules in `selection`, the intervals of
`comparisons.HeldOutSet`, and the tests against chance in `evidence`.
"""
