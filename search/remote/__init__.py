"""Searches as Ray Jobs: submitted from a laptop, run on a cluster's head, and copied back.

It offers `jobs.connect` and the actions in `service` on the laptop, and `head.main` on the head.
"""
