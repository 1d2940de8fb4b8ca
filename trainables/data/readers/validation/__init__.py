"""Stage 3 of reading: which rows are usable answers.

`joined_rows.validate` marks each row of a study with its answer, or with the reason to skip it.
`invalid_rows.InvalidRows` describes those that contradict the layout, and `usable_rows.as_rows`
returns the usable ones in the plain layout.
"""
