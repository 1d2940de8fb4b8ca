"""What each command does, stage by stage.

It offers `searching.run_search`, `exporting.export`, `comparing.compare` and `aligning.align`.
"""
