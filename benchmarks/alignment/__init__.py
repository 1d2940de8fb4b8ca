"""Alignment: its error rates, its scores on THINGS, and its RSA beside rsatoolbox's."""
