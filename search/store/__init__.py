"""The run folder on disk. This package reads and writes, and computes no statistic.

It offers one `reader.RunReader` and one `writer.RunWriter`, and `models` for a model's own folder.
`manifest.Manifest` is run.json, `formats` names the files, and `files` writes them safely. Only
`upgrade` knows how earlier releases differ.
"""
