"""From files to data frames, and from a formula and a data frame to validated arrays."""

from latentscale.data.build import build_design, build_designs
from latentscale.data.design import Design
from latentscale.data.io.api import read_data

__all__ = ["Design", "build_design", "build_designs", "read_data"]
