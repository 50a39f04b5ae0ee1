# Six ways to compare nested models, scored against linear mixed models of a simulated y*.
# From a base cell, one thing varies at a time. The chapter is book/comparing/head-to-head.md.
title: Six methods head to head
notebook: head_to_head # book/conditions/head_to_head.md
seed: 2012

factors:
  clusters: [50, 200]
  cluster_size: [5, 10, 20, 60, 600]
  icc: [0.05, 0.2, 0.5] # of the full model
  omitted: [normal, uniform, binary, skewed] # the omitted variable's distribution,
  level: [person, both, cluster] # where it varies,
  correlation: [0.0, 0.4, 0.8] # and its correlation with the key predictor
  slopes: [none, kept, dropped] # a random slope, which the submodel keeps or drops
  link: [probit, logit]
  categories: [2, 5]

baseline:
  clusters: 200
  cluster_size: 20
  icc: 0.2
  omitted: normal
  level: both
  correlation: 0.4
  slopes: none
  link: probit
  categories: 2

grids:
  - {cluster_size: [5, 10, 20, 60]}
  - {cluster_size: 600, clusters: 50}
  - {icc: "*"}
  - {omitted: "*"}
  - {level: "*"}
  - {correlation: "*"}
  - {slopes: "*"}
  - {link: "*"}
  - {categories: "*"}
  # The hardest cases for intervals: a cluster-level mediator with small clusters, or with few.
  - {level: cluster, cluster_size: 5}
  - {level: cluster, clusters: 50}

estimators: [posterior, khb, y-standardised, latent-fixed, latent-mixed, naive]

profiles:
  smoke: {replications: 3, only: {cluster_size: 5}}
  quick: # 12 of the 20 designs
    replications: 38
    only: {cluster_size: [5, 20], icc: [0.2, 0.5], omitted: [normal, skewed], correlation: 0.4}
  paper: {replications: 200}
