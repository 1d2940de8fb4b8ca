# Crowd-(t)STE and the multiview network on one split and one leaderboard. docs/spaces.md explains
# every key.

# 300 images of 10-colour MNIST with two simulated workers. `--data FILE --images DIR` replaces it.
data:
  simulate: {kind: colour_mnist, setting: 2, objects: 300, answers: 8000, test_images: false}

split: {by: auto, test: 0.2, folds: 1}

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
  # A network takes minutes where the fits above take a second or less. With only a few
  # configurations, each is tried once and the other trials go to Crowd-(t)STE.
  multiview:
    views: {low: 1, high: 3}
    start: smooth
    ability: scalar
    deviation: 0.1
    embedding_penalty: {choices: [0.02, 0.5]}
    epochs: 15

search: {sampler: tpe, pruner: hyperband, trials: 480, metric: log_loss, select: fewest_views, seed: 0}

resources: {cpus: 1, gpus: auto}

# These keys replace those above if your objects have features, or if you have few images. The
# images' features then come from the first model in `feature_models` that is available.
small_study:
  most_images: 500
  feature_models: [facebook/dinov2-small, pixels]
  split: {folds: 5}
  space:
    multiview:
      encoder: features
      views: {low: 1, high: 3}
      dim: {choices: [2, 8]}
      mixing: product
      entropy: false
      ability: scalar
      deviation: 0.1
      embedding_penalty: {choices: [1, 3, 10]}
      epochs: 20
  resources: {gpus: 0}   # a fit takes a second on a core
