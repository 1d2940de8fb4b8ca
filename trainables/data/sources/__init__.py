"""Answers that come from no file of the user's.

`simulate.simulate` draws a crowd from a planted embedding, `colour_mnist.colour_mnist` builds the
multiview paper's digits, and `named_sets.named_set` downloads the Crowd-STE paper's sets.
"""
