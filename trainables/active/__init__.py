"""Active learning: which questions to ask next, given the answers so far.

`choosing.informative_questions` returns a batch. It takes its questions from `candidates`.
"""
