"""Many fits of Crowd-(t)STE as one torch computation, which is meant for a GPU.

It restates the loss only for speed, and tests hold it equal to the definition. `batch.batches`
groups fits, and `batch.minimise` runs a group on the answers from `folds.on_device`.
"""
