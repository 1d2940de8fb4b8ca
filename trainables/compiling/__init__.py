"""Building blocks for the families' compiled backends.

`functions` compiles and caches code with numba, `lanes` adds SIMD vector types, and `vectors` has
loops and elementary functions on them.

The package uses private parts of numba, which has no public way to emit vector code, to omit
reference counts and wrappers, or to key its cache by the content of several files.
"""
