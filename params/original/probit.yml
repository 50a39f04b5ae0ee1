# The latent error is normal. Coefficients are the paper's times 0.55, and variances times 0.3:
# the ratio of the normal error's SD, and variance, to the logistic one's. So the signal is as
# strong as in the paper.
title: The probit link
notebook: variant
seed: 7004

factors:
  clusters: [25, 100]
  random_effect_size:
    small: {covariance: [[0.15, 0.009], [0.009, 0.024]]}
    large: {covariance: [[2.45, 0.15], [0.15, 0.375]]}
  outcome:
    - categories: 2
      shape: balanced
      with: {probabilities: [0.5, 0.5]}
    - categories: 5
      shape: bell
      with: {probabilities: [0.066667, 0.2, 0.333333, 0.266667, 0.133333]}

settings:
  link: probit
  cluster_size: 5
  gamma10: 0.55
  gamma01: 0.55
  gamma11: 0.55
  x_mean: 0.1
  w_mean: -0.7

estimators: [linear_reml, probit_pql, probit_ml, logistic_ml]

profiles:
  smoke: {replications: 4, only: {clusters: 25, random_effect_size: large}}
  quick: {replications: 40}
  paper: {replications: 300}
