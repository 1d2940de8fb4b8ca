"""Where and when fits run. This package knows nothing of reports or tables.

`backends.connect` returns the backend that runs them: a local Ray, a SLURM job or a cluster. A
*pack* is a batch of fits, and a *slot* is a worker process that runs one pack after another. The
packs come from `trials.SearchTrials` during a search, and from `fit_queue.FitQueue` for the final
fits. The *driver* is the search's own process, which hands out packs and records their results.
"""
