# The population has no random slope and no interaction, so every one found is false.
# `x_between` is the share of the variance of X that lies between clusters; the paper's is 0.
title: False slopes and interactions when the predictor varies between clusters
notebook: spurious_effects
seed: 7007

factors:
  x_between: [0.0, 0.5]
  outcome:
    - categories: 2
      shape: unbalanced
      with: {probabilities: [0.25, 0.75]}
    - categories: 5
      shape: skewed
      with: {probabilities: [0.066667, 0.133333, 0.2, 0.266667, 0.333333]}
    - categories: 7
      shape: bell
      with: {probabilities: [0.035714, 0.107143, 0.178571, 0.25, 0.214286, 0.142857, 0.071429]}

settings:
  clusters: 100
  cluster_size: 10
  covariance: [[1.63, 0.0], [0.0, 0.0]]
  gamma10: 1.0
  gamma01: 1.0
  gamma11: 0.0
  x_mean: 0.1
  w_mean: -0.7

estimators: [linear_reml_psd, logistic_ml]

profiles:
  smoke: {replications: 4, only: {categories: 2}}
  quick: {replications: 60}
  paper: {replications: 500}
