# The multiview model. docs/spaces.md explains every key.

# 10-colour MNIST with four simulated workers, and test images of its own.
# `--data FILE --images DIR` replaces it.
data:
  simulate: {kind: colour_mnist, setting: 3}

split: {by: auto}

# A ResNet18 trained from scratch, for a study with many images. Each number of views is tried with
# the same hyperparameters.
space:
  multiview:
    encoder: resnet18    # or features, or table, which needs no images
    weights: none        # or imagenet, which is downloaded once
    start: smooth
    views: {low: 1, high: 3}
    dim: 32
    mixing: {choices: [sum, product]}
    entropy: false
    ability: scalar
    deviation: 0.1
    embedding_penalty: {choices: [0.001, 0.5]}   # simulated workers need little, people more
    preference_penalty: 3
    augment: 0.7         # 0 if workers judge size, tilt or position
    epochs: 25           # chosen for two cores; more epochs do better

search: {sampler: tpe, pruner: median, trials: 10, metric: log_loss, select: fewest_views, seed: 0}

resources: {cpus: 1, gpus: auto}

# These keys replace those above if your objects have features, or if you have few images. The
# images' features then come from the first model in `feature_models` that is available.
small_study:
  most_images: 500
  feature_models: [facebook/dinov2-small, pixels]
  space:
    multiview:
      encoder: features
      views: {low: 1, high: 3}
      dim: {choices: [2, 4, 8, 16]}
      mixing: {choices: [sum, product]}
      entropy: false
      ability: scalar
      deviation: 0.1
      embedding_penalty: {low: 0.3, high: 30, log: true}
      preference_penalty: {low: 0.3, high: 5, log: true}
      epochs: 20
  search: {pruner: hyperband, trials: 36}
  resources: {gpus: 0}   # a fit takes a second on a core
