# Three of cblearn's estimators beside our variants. It needs `pip install --no-deps cblearn sparse`.
#
#     tripletune run benchmarks/cblearn.yaml --data answers.csv

space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar]}
    dim: {low: 1, high: 16, log: true}
    lambda0: {low: 1e-3, high: 100, log: true}
    lambda1: {low: 0.1, high: 100, log: true}
    alpha: {low: 0.3, high: 100, log: true}
  custom:
    soe:
      estimator: cblearn.embedding:SOE
      n_components: {low: 1, high: 16, log: true}
      margin: {low: 0.01, high: 10, log: true}
      n_init: 1     # its default of ten starts takes ten times as long
    ckl:
      estimator: cblearn.embedding:CKL
      n_components: {low: 1, high: 16, log: true}
      mu: {low: 1e-3, high: 10, log: true}
      max_iter: 300
    gnmds:
      estimator: cblearn.embedding:GNMDS
      n_components: {low: 1, high: 16, log: true}
      lambd: {low: 1e-3, high: 100, log: true}
      max_iter: 300

search: {trials: 210}
