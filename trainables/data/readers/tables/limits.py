"""Size limits for one study. THINGS, the largest known study, has 4.7 million answers."""

from trainables.errors import InputError

ROWS = 50_000_000
COLUMNS = 100_000
WORKBOOK_CELLS = 100_000_000
#: The cells that short rows and records lack, which a data frame would still have to hold.
ABSENT_CELLS = 100_000_000
BYTES = 4_000_000_000
FILES = 100_000
#: How deeply archives may be nested.
PACKINGS = 4
#: How deeply lists and objects may be nested in JSON.
NESTING = 100


def refuse_above(most: int, found: int, source: str, what: str) -> None:
    """Raise InputError if a file holds more of something than its limit allows."""
    if found > most:
        raise InputError(
            f"{source}: more than {most:,} {what}, which is the limit. Check that this is the "
            "right file, or keep only the rows and columns that the study needs."
        )
