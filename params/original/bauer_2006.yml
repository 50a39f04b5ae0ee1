# The example of Bauer (2006): y* = b0 + b1 x1 + b2 x2 + u + r, and y = 1 where y* > 0.
# He prints one sample. Repeating it shows how far one sample may lie from the population.
title: Bauer's example of two nested probit models
notebook: bauer_2006
seed: 2006

factors:
  clusters: [10000]

settings:
  largest_cluster: 10 # sizes are uniform from 1 to this (the slides give only the range)
  coefficients: [0.0, 1.0, 1.0] # b0, b1, b2
  between_variance: 0.1 # of each predictor, which is normal (the slides name no distribution)
  within_variance: 0.3
  intercept_variance: 0.05
  residual_variance: 0.15
  models: [1, 2] # Model 1 omits x2

estimators: [linear_on_ystar, probit_ml]

profiles:
  smoke: {replications: 3}
  quick: {replications: 25}
  paper: {replications: 100}
