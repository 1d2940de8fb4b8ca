"""The answers of a study: reading or simulating them, and splitting them.

`readers` and `sources` give rows, from which `objects.with_objects` makes a `dataset.Dataset` with
its labels and images. Models see its `answers.Answers`, which `splits.make_split` deals into folds
and `questions.Questions` groups by triplet.
"""
