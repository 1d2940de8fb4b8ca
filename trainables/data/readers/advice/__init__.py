"""What to tell a user whose file does not say what it means.

`proposals` finds the readings that a table's first rows allow, and `lines` lists each with a row
read back. None is preferred, and both directions are always offered. `shapes` recognises files that
no key can describe, and `hints` has notes on files that could be read.
"""

from trainables.data.readers.advice.lines import for_header, for_no_header, for_strays

__all__ = ["for_header", "for_no_header", "for_strays"]
