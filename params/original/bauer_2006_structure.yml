# Bauer's third closing claim: a misspecified variance structure puts the fixed effects on the
# wrong scale. The slope of x1 varies between clusters; probit_ml ignores that, probit_slope
# does not. The rest of the population is that of bauer_2006.yml.
title: An ignored random slope, before and after rescaling
notebook: bauer_2006
seed: 20062

factors:
  slope_variance: [0.0, 0.15, 0.3, 0.6]

settings:
  clusters: 500
  largest_cluster: 10
  coefficients: [0.0, 1.0, 1.0]
  between_variance: 0.1
  within_variance: 0.3
  intercept_variance: 0.05
  residual_variance: 0.15
  models: [2]

estimators: [probit_ml, probit_slope]

profiles:
  smoke: {replications: 3, only: {slope_variance: [0.0, 0.6]}}
  quick: {replications: 20}
  paper: {replications: 80}
