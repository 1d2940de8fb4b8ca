"""Where and when fits run. It knows nothing of reports or tables.

`backends.connect` gives the place to run them: a local Ray, a SLURM job or a cluster. `trials`
hands out a search's fits in `packs`, and `slots` shares those out among worker processes.
"""
