"""What the families' compiled backends are built from.

`functions` compiles and caches them, `lanes` adds SIMD values, and `vectors` loops over those.
"""
