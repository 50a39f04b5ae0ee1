"""The data-generating models of the studies."""

from typing import Annotated

from pydantic import Field

from latentscale.errors import LimitError
from latentscale.limits import MAX_SIMULATED_ROWS

Label = Annotated[str, Field(default="", exclude=True)]
"""In a condition's model, the name of a level, which stands for the values that it carries."""


def check_size(clusters: int, cluster_size: float) -> None:
    """Refuse a sample that is past the limit."""
    if clusters * cluster_size > MAX_SIMULATED_ROWS:
        raise LimitError(f"A simulated sample can have at most {MAX_SIMULATED_ROWS:,} rows.")
