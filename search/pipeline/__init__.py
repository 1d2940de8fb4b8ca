"""What each command does, stage by stage.

It offers `designing.design`, `searching.run_search`, `pilots.continued`, `exporting.export`,
`comparing.compare` and `aligning.align`.
"""
