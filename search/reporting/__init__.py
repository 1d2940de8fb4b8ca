"""What people read: the terminal's output, notices, and report.html with its figures.

It offers `terminal.Terminal`, `sentences.verdict` and `derived_files.write_report`.
"""
