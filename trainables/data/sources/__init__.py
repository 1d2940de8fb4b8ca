"""Simulated and downloaded answers, for which the user needs no file.

`simulate.simulate` draws a crowd's answers from a known embedding, `colour_mnist.colour_mnist`
builds the multiview paper's digits, and `named_sets.named_set` downloads the Crowd-STE paper's data
sets.
"""
