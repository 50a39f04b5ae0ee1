# `departure` is the effect of X at the upper threshold minus that at the lower one. Their mean is
# gamma10.
title: Violated proportional odds
notebook: unequal_odds
seed: 7006

factors:
  departure: [0.0, 0.3, 0.6]

settings:
  clusters: 50
  cluster_size: 10
  categories: 3
  probabilities: [0.25, 0.5, 0.25]
  covariance: [[1.63, 0.2], [0.2, 0.25]]
  gamma10: 1.0
  gamma01: 1.0
  gamma11: 1.0
  x_mean: 0.1
  w_mean: -0.7

estimators: [logistic_pql, logistic_ml, logistic_ml_partial]

profiles:
  smoke: {replications: 4, only: {departure: [0.0, 0.6]}}
  quick: {replications: 120}
  paper: {replications: 500}
