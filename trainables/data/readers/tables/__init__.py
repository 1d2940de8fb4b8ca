"""Files of any format as tables of text, whatever their columns mean.

`archives.Unpacker` finds the files in folders and archives, and `formats.read_tables` turns each
into a `table.Table`, as it does a `frames.Frame` in memory. `header.Header` finds its columns by
name, and `column.Column` holds one.
"""
