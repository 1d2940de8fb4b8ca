"""Files of answers as usable rows: `reading.read_answers`, and `reading.read_questions` to predict.

A `form.Form` says how to read the files, and a `workers.Screening` whom to leave out. Each file is
opened as a table (`tables`), whose header has one of the known layouts (`header_match`) and whose
needed columns become an `answer_table`. `study_files` does this for every file, and `joined_rows`
marks each of their rows with its answer, or with the reason to skip it.
"""
