"""How a study went: its response `times`, its attention `checks`, and any `chains` of questions.

`workers` makes of these a table of the workers, and leaves out those whom the space screens.
`platforms` knows the marks of previews and of rejected work.
"""
