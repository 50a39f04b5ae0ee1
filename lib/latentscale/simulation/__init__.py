"""The data-generating models of the studies."""

from latentscale.errors import LimitError
from latentscale.limits import MAX_SIMULATED_ROWS


def check_size(clusters: int, cluster_size: float) -> None:
    """Refuse a sample that is past the limit."""
    if clusters * cluster_size > MAX_SIMULATED_ROWS:
        raise LimitError(f"A simulated sample can have at most {MAX_SIMULATED_ROWS:,} rows.")
