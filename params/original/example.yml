# The smallest useful study: do 95% intervals for a mean cover it 95% of the time?
# The chapter "Writing your own study" walks through this file. Copy it to start a new one.
title: Intervals for a mean
notebook: example # book/conditions/example.md
seed: 1908

factors:
  size: [5, 20, 80]
  population: # gamma distributions, by their skewness
    mild: {skewness: 0.2}
    skewed: {skewness: 2.0}

settings:
  level: 0.95

estimators: [normal, student]

profiles:
  smoke: {replications: 20, only: {size: 5}}
  quick: {replications: 1000}
  paper: {replications: 5000}
