"""Code shared by the readers of side tables, which hold features, objects or workers.

`reading.read_side_table` finds a table's header and its column of ids, and `numbers.numbers_in`
reads its cells as numbers.
"""
