"""Advice for a user whose file has an unknown or ambiguous layout.

A "reading" is one interpretation of a file: a set of keys of the search space that say what its
columns mean. `proposals` lists the readings that a table's values allow, and `verdicts` chooses
among them by how well each predicts held-out answers. `lines.Adviser` runs the readings through the
reader's stages and writes the message. `shapes` recognises files that no such key can describe, and
`hints` writes notices about files that were read successfully.
"""
