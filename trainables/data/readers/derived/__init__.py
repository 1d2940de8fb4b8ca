"""Rows that each hold several answers, turned into a row per answer: `votes` and `rankings`."""
