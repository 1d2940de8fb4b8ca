"""Benchmarks of `align`: error rates, scores on THINGS, and agreement with rsatoolbox."""
