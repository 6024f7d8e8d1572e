"""Integrals and expectations."""

from pcli.queries.composed import query
from pcli.queries.expectations import expect, integrate, moment, prob
from pcli.queries.explain import explain

__all__ = ["expect", "explain", "integrate", "moment", "prob", "query"]
