"""The run folder on disk, in every format that a release has written.

It offers one `writer.RunWriter`, one `reader.StoredRun`, and `saved_model.SavedModel` with its
`predictions.predict`. `formats` names the files, and `files` writes them safely. A `parcel` is a
plan with its data, as a folder.
"""
