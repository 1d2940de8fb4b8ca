"""The report's figures. Each is a `drawing.Picture`, which is drawn only when it is asked for.

`maps` and `space_charts` show the objects, `people_charts` the workers, `moves` a comparison of
conditions, `charts` the winner's scores and `search_charts` its trials. `formats.files_of` saves
them.
"""
