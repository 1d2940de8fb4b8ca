"""Files of answers as usable rows: `reading.read_answers`, and `reading.read_questions` to predict.

A `form.Form` says how to read the files, and a `Screening` whom to leave out. Each file is
opened as a table (`tables`). Its header has one of the known layouts (`header_match`), with which
its rows agree (`rehearsal`). Its needed columns become an `answer_table`, in which votes and
rankings have a row per answer (`derived`), and `indices` tells apart objects of one name.
`study_files` does this for every file, and `joined_rows` marks each of their rows with its answer,
or with the reason to skip it. `strays` and `conduct` judge the rows and the workers, and what is
left becomes a `plain_table` in `rows.Rows`. `advice` speaks where a file does not say what it
means.
"""
