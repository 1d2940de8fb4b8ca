"""A whole fit of Crowd-(t)STE as compiled float32 code for CPUs, run by `kernel.Kernel`.

It restates the loss only for speed, and tests hold it equal to the definition. `index.Indexes`
prepares its answers. Throughout, the name by_x is the gradient of the loss with respect to x.
"""
