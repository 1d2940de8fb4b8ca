"""What tables of features, objects and workers share.

`reading.read_side_table` finds a table's header and its column of ids, and `numbers.numbers_in`
reads its cells as numbers.
"""
