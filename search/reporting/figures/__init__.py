"""The report's figures. Each is a `drawing.Picture`, which is drawn only when it is asked for.

`maps` and `space_charts` show the objects, `people_charts` the workers, `moves` a comparison of
conditions, `charts` the selected model's scores and `search_charts` the trials. `panels` fits a
figure's text to the size of its axes, and `formats.files_of` saves figures as files.
"""
