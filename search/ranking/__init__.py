"""Which trial wins, and how sure that is.

It offers `records.Record`, `leaderboard.Leaderboard`, the rules in `selection`, and the intervals
and tests against chance in `comparisons`.
"""
