"""Stage 4 of reading: response `times`, attention `checks`, and any `chains` of questions.

`workers.screen` summarises the times and checks in a table with a row for each worker, and excludes
the workers who fail the screening rules.
"""
