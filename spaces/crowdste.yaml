# The ten Crowd-(t)STE variants and the STE and t-STE baselines. docs/spaces.md explains every key.

# A simulated crowd with known abilities and difficulties. `--data FILE` replaces it.
data:
  simulate: {objects: 30, workers: 40, answers: 8000, dim: 2}

split: {by: auto, test: 0.2}

space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar, matrix]}
    difficulty: {choices: [false, true]}
    dim: {low: 1, high: 16, log: true}
    lambda0: {low: 1e-3, high: 100, log: true}   # the penalty on the embedding
    lambda1: {low: 0.1, high: 100, log: true}    # the penalty on abilities
    lambda2: {low: 0.3, high: 1000, log: true}   # the penalty on difficulties
    alpha: {low: 0.3, high: 100, log: true}      # the Student-t kernel's degrees of freedom
    prior: neutral                               # or paper, or {choices: [neutral, paper]}

search: {sampler: tpe, pruner: hyperband, trials: 720, metric: log_loss, seed: 0}

resources: {cpus: 1, gpus: auto}
