"""The compiled backend of Crowd-(t)STE: a whole fit in float32 on a CPU, run by `kernel.Kernel`.

It reimplements the loss for speed, and tests check that it equals the reference definition.
`index.Indexes` prepares the answers. Throughout, by_x is the gradient of the loss with respect to
x, a "place" is a position in an array, and a "strip" is a SIMD vector of STRIP floats.

A new model family should build on trainables/compiling rather than extend this package.
"""
