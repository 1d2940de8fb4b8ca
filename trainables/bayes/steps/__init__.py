"""The gradient steps that maximise the ELBO, in two backends that follow one `schedule`.

`autograd.TorchSteps` is the reference implementation, and runs on GPUs. `compiled.CompiledSteps`
runs on CPUs.
"""
