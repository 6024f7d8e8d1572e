"""Pictures."""

from pcli.pictures.dot import draw
from pcli.pictures.plots import plot

__all__ = ["draw", "plot"]
