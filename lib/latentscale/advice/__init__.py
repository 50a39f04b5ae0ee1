"""Which estimator, and how much power, for a planned study: answered by simulating it."""

from latentscale.advice.api import advise
from latentscale.advice.result import Advice

__all__ = ["Advice", "advise"]
