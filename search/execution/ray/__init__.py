"""The only part of a search that imports Ray.

It offers a guarded `local.LocalRay`, `attached.attach` for a live cluster, and `tuner.Tuner`.
"""
