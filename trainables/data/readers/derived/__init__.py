"""Rows that hold their answers in another form: `votes`, `rankings` and picked `pairs`."""
