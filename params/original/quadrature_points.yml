# Bauer and Sterba's check that 15 points per dimension are enough. A fit with 100 has 10,000
# nodes, but the comparison is within each sample, so that few samples are needed.
title: 15 quadrature points against 100
notebook: variant
seed: 7003

factors:
  random_effect_size:
    small: {covariance: [[0.5, 0.03], [0.03, 0.08]]}
    large: {covariance: [[8.15, 0.5], [0.5, 1.25]]}
  outcome:
    - categories: 2
      shape: balanced
      with: {probabilities: [0.5, 0.5]}
    - categories: 5
      shape: bell
      with: {probabilities: [0.066667, 0.2, 0.333333, 0.266667, 0.133333]}

settings:
  clusters: 50
  cluster_size: 5
  gamma10: 1.0
  gamma01: 1.0
  gamma11: 1.0
  x_mean: 0.1
  w_mean: -0.7

estimators: [logistic_ml, logistic_ml_100]

profiles:
  smoke: {replications: 2, only: {categories: 2, random_effect_size: large}}
  quick: {replications: 8}
  paper: {replications: 50}
