# A penalty pulls estimates towards zero, which can flatter it at one true value. These 24
# conditions have coefficients well below and well above the paper's 1.
title: Penalised ML with small and large true effects
notebook: variant
seed: 7001

factors:
  effect_size:
    weak: {gamma10: 0.3, gamma01: 0.3, gamma11: 0.3}
    strong: {gamma10: 2.0, gamma01: 2.0, gamma11: 2.0}
  clusters: [25, 100]
  random_effect_size:
    small: {covariance: [[0.5, 0.03], [0.03, 0.08]]}
    medium: {covariance: [[1.63, 0.2], [0.2, 0.25]]}
    large: {covariance: [[8.15, 0.5], [0.5, 1.25]]}
  outcome:
    - categories: 2
      shape: balanced
      with: {probabilities: [0.5, 0.5]}
    - categories: 5
      shape: bell
      with: {probabilities: [0.066667, 0.2, 0.333333, 0.266667, 0.133333]}

settings:
  cluster_size: 5
  x_mean: 0.1
  w_mean: -0.7

estimators: [logistic_pql, logistic_ml, logistic_penalised]

profiles:
  smoke:
    replications: 5
    only: {clusters: 25, categories: 2, random_effect_size: large}
  quick: {replications: 30}
  paper: {replications: 500}
