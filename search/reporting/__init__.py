"""What people read: the terminal's output, notices, and report.html with its figures.

It offers `terminal.Terminal`, `page.write_report` and `comparison.write_comparison`. `sentences`
says what a study found, and `methods` how. `sections` picks the figures and facts, and `page` puts
them into the `templates`. `alignment` is the report on outside models.
"""
