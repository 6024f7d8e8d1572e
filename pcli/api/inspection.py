"""What a circuit is."""

from pcli.queries.inspection import check, info

__all__ = ["check", "info"]
