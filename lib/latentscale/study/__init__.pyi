from .loading import executed_notebooks as executed_notebooks
from .loading import load_results as load_results
from .params import load_study as load_study
from .status import provenance as provenance
