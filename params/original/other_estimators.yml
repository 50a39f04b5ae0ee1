# The estimators that Bauer and Sterba discuss but do not run. The outcome is binary, where they
# differ most and PQL2 is defined.
title: MQL, PQL2, Laplace and other ways to place the quadrature points
notebook: variant
seed: 7002

factors:
  cluster_size: [5, 20]
  random_effect_size:
    small: {covariance: [[0.5, 0.03], [0.03, 0.08]]}
    large: {covariance: [[8.15, 0.5], [0.5, 1.25]]}

settings:
  clusters: 50
  categories: 2
  probabilities: [0.5, 0.5]
  gamma10: 1.0
  gamma01: 1.0
  gamma11: 1.0
  x_mean: 0.1
  w_mean: -0.7

estimators:
  - logistic_mql
  - logistic_pql
  - logistic_pql2
  - logistic_laplace
  - logistic_ml_fixed # 15 points, the same for every cluster
  - logistic_ml_7 # 7 points, adapted at the mode
  - logistic_ml_mean_7
  - logistic_ml # 15 points, adapted at the mode
  - logistic_ml_mean
  - logistic_penalised

profiles:
  smoke: {replications: 4, only: {cluster_size: 5}}
  quick: {replications: 30}
  paper: {replications: 300}
