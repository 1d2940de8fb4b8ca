"""Readers of answers (`reading.read_answers`) and questions to predict (`reading.read_questions`).

A `form.Form` says how to read the files. `reading` runs these stages, and returns `rows.Rows`:

1. `opening.open_tables` reads each file into a data frame, in any format of `tables`.
2. `study_files.apply_layouts` finds each table's layout, and extracts its answers.
3. `validation` joins the files, and marks each row as usable, skipped or invalid.
4. `conduct` scores the attention checks and response times, and screens the workers.

Only `reading` calls `advice`, which explains why a file cannot be read and may suggest how to.
"""
