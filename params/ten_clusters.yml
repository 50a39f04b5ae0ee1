# The tweak that the chapter "Change the study" shows. Its samples are the first of those that you
# get by adding 10 clusters to bauer_sterba.yml.
title: The main study with 10 clusters
extends: original/bauer_sterba.yml

factors:
  clusters: [10]

profiles:
  smoke:
    replications: 5
    only: {cluster_size: 5, random_effect_size: small, categories: [2, 5], shape: [balanced, bell]}
  quick: {replications: 6}
  paper: {replications: 100}
