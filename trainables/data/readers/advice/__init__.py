"""What to tell a user whose file does not say what it means.

`proposals` lists the readings that a table's values allow, and `verdicts` lets held-out answers
decide among them. `lines` words the result. `shapes` recognises files that no key can describe, and
`hints` has notes on files that could be read.
"""
