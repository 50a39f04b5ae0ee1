# Bauer's first two closing claims: marginal estimates, and those of MQL and PQL, differ from
# conditional maximum likelihood by a matter of scale. The population is that of bauer_2006.yml,
# with fewer clusters and a growing random-intercept variance.
title: Marginal, MQL and PQL estimates, before and after rescaling
notebook: bauer_2006
seed: 20061

factors:
  intercept_variance: [0.05, 0.15, 0.3, 0.6] # intraclass correlations of .25 to .8

settings:
  clusters: 1000
  largest_cluster: 10
  coefficients: [0.0, 1.0, 1.0]
  between_variance: 0.1
  within_variance: 0.3
  residual_variance: 0.15
  models: [2]

estimators: [probit_ml, probit_pql, probit_mql, probit_marginal]

profiles:
  smoke: {replications: 3, only: {intercept_variance: [0.05, 0.6]}}
  quick: {replications: 25}
  paper: {replications: 100}
