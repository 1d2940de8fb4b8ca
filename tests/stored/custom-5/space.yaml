data: {simulate: {objects: 6, workers: 3, answers: 200, query: odd_one_out}}
split: {folds: 2}
search: {trials: 3, sampler: qmc, diagnostics: false}
space:
  custom:
    scaling: {estimator: "lab_code:Scaling", n_components: {low: 1, high: 4}, scale: 3}
