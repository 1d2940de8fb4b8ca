"""How well outside models explain the answers.

`candidates.Candidate` is such a model, `scoring.score_all` scores several of them, and
`tables.Tables` compares them. `transform.held_out_similarities` learns their linear transforms.
"""
