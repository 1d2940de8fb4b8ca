"""Answers: reading, simulating and splitting them."""
