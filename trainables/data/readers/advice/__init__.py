"""What to tell a user whose file does not say what it means.

`proposals` lists the readings that a table's values allow, and `verdicts` lets held-out answers
decide among them. `lines.Adviser` runs them through the reader's stages, and words the result.
`shapes` recognises files that no key can describe, and `hints` has notices on files that were read.
"""
