"""What a fitted model says about a study's objects, workers and triplets.

The entry points are `tables.Findings`, `split_halves.reliability`, `diagnostics.learning_curve` and
`evaluation.evaluation_table`. `space`, `dimensions`, `people`, `attributes` and `conditions` each
answer one of the report's questions, and `score_test` has the statistic that compares conditions.
`pilot_gain` compares a run with its pilot, and `alignment` scores outside models.
"""
