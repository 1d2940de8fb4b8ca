"""A fit's steps up the ELBO, in two backends that follow one `schedule`.

`autograd.TorchSteps` defines them, and serves GPUs. `compiled.CompiledSteps` serves CPUs.
"""
