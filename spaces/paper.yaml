# The Crowd-STE paper's grid and prior, for `tripletune paper crowdste`. See docs/search.md.

# A simulated crowd shaped like the paper's Food set. `--set data.dataset=food` or `--data FILE`
# replaces it.
data:
  simulate: {objects: 50, categories: 5, workers: 433, answers: 400000, repeats: 20, dim: 5}

space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar, matrix]}
    difficulty: {choices: [false, true]}
    dim: 10
    lambda0: {choices: [0.001, 0.005, 0.01, 0.05, 0.1]}
    lambda1: {same_as: lambda0}
    lambda2: {same_as: lambda0}
    prior: paper

search: {sampler: grid, pruner: none, metric: aggregation_accuracy, seed: 0}
