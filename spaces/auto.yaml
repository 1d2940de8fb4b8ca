# Crowd-(t)STE and the Bayesian family on one split and one leaderboard. Variants that the data
# cannot support, or that would take too long, are left out. docs/spaces.md explains every key.

# A simulated crowd. `--data FILE` replaces it, and `--features FILE` adds features of the objects.
data:
  simulate: {objects: 30, workers: 40, answers: 8000, dim: 2}

split: {by: auto, test: 0.2}

space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar, matrix]}
    difficulty: {choices: [false, true]}
    dim: {low: 1, high: 16, log: true}
    lambda0: {low: 1e-3, high: 100, log: true}
    lambda1: {low: 0.1, high: 100, log: true}
    lambda2: {low: 0.3, high: 1000, log: true}
    alpha: {low: 0.3, high: 100, log: true}
  # This family learns its priors, so each variant has only eight configurations.
  bayes:
    geometry: {choices: [distance, sparse]}
    ability: {choices: [none, scalar, weights]}
    features: {choices: [false, true]}
    dim: 16                               # the maximum; a fit switches off unneeded dimensions
    pair_terms: {choices: [true, false]}
    worth: {choices: [1, 1.25]}           # the likelihood weight; above 1, more dimensions survive
    warm_up: {choices: [0.1, 0.4]}        # a longer warm-up gives weak dimensions time to form

# With `trials: auto`, each variant is tuned until it stops improving.
search: {sampler: tpe, pruner: hyperband, trials: auto, metric: log_loss, seed: 0, skip_slow: true}

resources: {cpus: 1, gpus: auto}
