"""A program that fits a small linear model, and so leaves its kernels compiled on the disk."""

import numpy as np

from latentscale.estimators.api import estimate
from latentscale.estimators.problem import Factor, Problem

if __name__ == "__main__":
    ones, clusters = np.ones((20, 1)), np.arange(20) // 4
    estimate(Problem("linear", clusters + np.sin(np.arange(20)), ones, (Factor(clusters, ones),)))
