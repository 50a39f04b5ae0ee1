from .api import fit as fit
from .api import fit_design as fit_design
from .result import Fit as Fit
