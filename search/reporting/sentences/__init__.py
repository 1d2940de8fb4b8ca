"""What a study found, in plain sentences that the report, the terminal and Python all show.

`summary` has the main findings. The report's sections take theirs from `models`, `embedding`,
`participants` and `more_answers`, and `phrases` has the parts that they share.
"""
