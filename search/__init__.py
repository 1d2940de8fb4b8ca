"""The search for the best model: its commands, and the packages that do their work.

The commands (`design`, `run`, `job`, `predict`, `embed`, `export`, `report`, `compare`, `align`,
`paper`) and `results` are public. All else may change between releases. docs/development.md shows
the layers.
"""
