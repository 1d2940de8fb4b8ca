"""The modules that start or join Ray, and run a search's slots on Ray Tune.

It offers a guarded `local.LocalRay`, `slurm.SlurmRay` for the nodes of a batch job,
`attached.attach` for a live cluster, and `tuner.Tuner`. `private` has all uses of Ray's internals.
"""
