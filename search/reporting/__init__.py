"""What people read: the terminal's output, notices, and report.html with its figures.

It offers `terminal.Terminal`, `sentences.verdict`, `page.write_report` and
`comparison.write_comparison`. `conclusions` says what a study found, `sections` picks the figures
and facts, and `page` puts them into the `templates`. `alignment` is the report on outside models.
"""
