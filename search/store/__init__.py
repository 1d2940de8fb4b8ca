"""The run folder on disk, in every format that a release has written.

It offers one `writer.RunWriter`, one `reader.StoredRun`, and `saved_model.SavedModel`.
`resuming.stored_plan` gives the plan by which a run goes on. `formats` names the files, and `files`
writes them safely. A `parcel` is a plan with its data, as a folder.
"""
