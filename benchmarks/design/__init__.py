"""Benchmarks of study design: recovery by study size, and savings from a pilot."""
