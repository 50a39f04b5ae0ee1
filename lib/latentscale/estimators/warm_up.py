"""A program that fits small models, and so leaves their kernels compiled on the disk.

With no argument it fits a linear model. With "ordinal" it fits one by ML and by PQL.
"""

import sys

import numpy as np

from latentscale.estimators.api import estimate
from latentscale.estimators.problem import Factor, Problem

if __name__ == "__main__":
    ones, clusters = np.ones((60, 1)), np.arange(60) // 6
    x, factors = np.cos(np.arange(60))[:, None], (Factor(clusters, ones),)
    y = clusters / 4 + np.sin(3 * np.arange(60))
    if sys.argv[1:] == ["ordinal"]:
        for method in ("ml", "pql"):
            estimate(Problem("ordinal", np.digitize(y, [0.7, 1.5]), x, factors), method)
    else:
        estimate(Problem("linear", y, ones, factors))
