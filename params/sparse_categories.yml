# Four categories, of which the top one becomes rare. `shape` is its share of the rows.
title: Sparse categories
notebook: sparse_categories
seed: 7005

factors:
  shape:
    "25%": {probabilities: [0.25, 0.25, 0.25, 0.25]}
    "4%": {probabilities: [0.32, 0.32, 0.32, 0.04]}
    "1%": {probabilities: [0.33, 0.33, 0.33, 0.01]}
    "0.25%": {probabilities: [0.3325, 0.3325, 0.3325, 0.0025]}

settings:
  clusters: 25
  cluster_size: 10
  categories: 4
  covariance: [[1.63, 0.2], [0.2, 0.25]]
  gamma10: 1.0
  gamma01: 1.0
  gamma11: 1.0
  x_mean: 0.1
  w_mean: -0.7

estimators: [logistic_pql, logistic_ml, logistic_ml_merged]

profiles:
  smoke: {replications: 5, only: {shape: ["25%", "0.25%"]}}
  quick: {replications: 100}
  paper: {replications: 500}
