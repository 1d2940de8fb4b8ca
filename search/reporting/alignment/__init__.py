"""What people read about an alignment.

From a `study.AlignedStudy` come `sentences.summary`, `methods.methods`, `charts.pictures` and
`folder.write_alignment`.
"""
