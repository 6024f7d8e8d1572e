"""Where the work runs."""

from pcli.runtime.clusters import cluster
from pcli.runtime.resources import limits

__all__ = ["cluster", "limits"]
