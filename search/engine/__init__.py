"""Where and when fits run. It knows nothing of reports or tables.

`backends.connect` gives the place to run them: a local Ray, a SLURM job or a cluster. There,
`slots` are worker processes that run `packs` of fits, one after another. The packs come from
`trials.SearchTrials` during a search, and from `fit_queue.FitQueue` for the final fits.
"""
