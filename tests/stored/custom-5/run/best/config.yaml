# The winner of this run: scaling, trial 0.
# `tripletune run` refits it from this file. To use other answers, add --data FILE.

space:
  custom:
    scaling:
      estimator: lab_code:Scaling
      n_components: 4
      scale: 3
search:
  metric: log_loss
  seed: 0
  refit: true
  diagnostics: false
split:
  by: auto
  test: 0.2
  folds: 2
data:
  simulate:
    kind: crowd
    query: odd_one_out
    objects: 6
    workers: 3
    answers: 200
    dim: 2
    ability_spread: 1.0
    difficulty_spread: 0.5
    seed: 0
    repeats: 1
    categories: 1
