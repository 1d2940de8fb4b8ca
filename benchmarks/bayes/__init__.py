"""Benchmarks of the Bayesian family and the search space `auto`."""
