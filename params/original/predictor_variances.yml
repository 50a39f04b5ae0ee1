# Bauer and Sterba's footnote iii. Raudenbush, Yang and Yosef (2000) printed variances of .07 and .23
# for X and W, and had used 1. The simulator's predictors always have a variance of 1, so `reduced`
# is that model in standard units: X's terms are multiplied by .265, and W's by .480.
title: PQL against ML when the predictors vary little
notebook: variant
seed: 7009

factors:
  effect_size:
    usual: {gamma10: 1.0, gamma01: 1.0, x_mean: 0.1, w_mean: -0.7, covariance: [[1.63, 0.2], [0.2, 0.25]]}
    reduced:
      {gamma10: 0.265, gamma01: 0.48, x_mean: 0.378, w_mean: -1.46, covariance: [[1.63, 0.053], [0.053, 0.0175]]}

settings:
  clusters: 200 # the footnote gives no sample size
  cluster_size: 20
  categories: 2
  probabilities: [0.5, 0.5]
  gamma11: 0.0

estimators: [logistic_pql, logistic_ml]

profiles:
  smoke: {replications: 3}
  quick: {replications: 40}
  paper: {replications: 500}
