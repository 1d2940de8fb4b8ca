"""Files of any format as data frames, whatever their columns mean.

`archives.Unpacker` finds the files in folders and archives. `formats.read_tables` turns a file, or
a `frames.Frame` in memory, into a `table.SourceTable`. `header.Header` finds a column by its name,
and `cells.text_column` converts it to text.
"""
