"""The hyperparameter search: its commands, and the packages that implement them.

The commands (`design`, `run`, `job`, `predict`, `embed`, `export`, `report`, `compare`, `align`,
`paper`) and `results` are public. Everything else may change between releases. docs/development.md
describes the layers.
"""
