"""The answers of a study: reading or simulating them, and splitting them.

`readers` and `sources` produce rows. `objects.with_objects` turns the rows into a
`dataset.Dataset`, adding any labels and images. Models receive the dataset's `answers.Answers`,
which `splits.make_split` divides into folds and `questions.Questions` groups by triplet.
"""
