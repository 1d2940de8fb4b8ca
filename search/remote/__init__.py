"""Searches as Ray Jobs: submitted from a laptop, run on a cluster's head, and copied back.

It offers `jobs.connect` and the actions in `service` on the laptop, and `head.main` on the head.
`child.run_in_child` runs a search for a Python program, in another process of the same machine.
"""
