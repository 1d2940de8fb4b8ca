"""Stage 4 of reading: response `times`, attention `checks`, and any `chains` of questions.

`workers.screen` makes of these a table of the workers, and leaves out those who fail its rules.
"""
