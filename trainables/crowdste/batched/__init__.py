"""The GPU backend of Crowd-(t)STE, which runs many fits as one torch computation.

It reimplements the loss for speed, and tests check that it equals the reference definition.
`batch.batches` divides fits into batches, and `batch.minimise` runs one batch on the answers from
`folds.on_device`.
"""
