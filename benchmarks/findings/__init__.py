"""Benchmarks of the report's findings, in simulated studies and on real data sets."""
