"""The run folder on disk. This package reads and writes files, and computes no statistics.

It offers `reader.RunReader` and `writer.RunWriter`, and `models` for a model's own folder.
`manifest.Manifest` is run.json, `formats` names the files, and `files` writes them safely. Only
`upgrade` knows how older formats differ.
"""
