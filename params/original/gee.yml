# Population-averaged slopes, by statsmodels' GEE and from multilevel fits made marginal.
# `gee` has an exchangeable working correlation.
title: GEE against multilevel fits made marginal
notebook: gee
seed: 7008

factors:
  clusters: [25, 100]
  random_effect_size:
    small: {covariance: [[0.5, 0.03], [0.03, 0.08]]}
    large: {covariance: [[8.15, 0.5], [0.5, 1.25]]}

settings:
  cluster_size: 10
  categories: 2
  probabilities: [0.5, 0.5]
  gamma10: 1.0
  gamma01: 1.0
  gamma11: 1.0
  x_mean: 0.1
  w_mean: -0.7

estimators: [gee_independence, gee, logistic_pql_psd, logistic_ml]

profiles:
  smoke: {replications: 4, only: {clusters: 25, random_effect_size: large}}
  quick: {replications: 15}
  paper: {replications: 250}
