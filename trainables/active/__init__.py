"""Active learning: which questions to ask next, given the answers so far.

`choosing.informative_questions` returns a batch. It draws `candidates`, and compares them by the
expected information in `information.Uncertainty`.
"""
