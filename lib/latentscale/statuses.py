"""How a fit can end."""

from typing import Literal

Status = Literal["converged", "boundary", "separated", "failed"]

CONVERGED = ("converged", "boundary")
"""The statuses of a valid fit."""
