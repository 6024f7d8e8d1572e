"""Entropies and divergences."""

from pcli.queries.information import (
    cauchy_schwarz,
    chi_squared,
    cross_entropy,
    entropy,
    itakura_saito,
    kld,
    renyi_divergence,
    renyi_entropy,
    squared_hellinger,
    squared_loss,
)
from pcli.queries.matrix import matrix
from pcli.queries.mutual import mutual_information

__all__ = [
    "cauchy_schwarz",
    "chi_squared",
    "cross_entropy",
    "entropy",
    "itakura_saito",
    "kld",
    "matrix",
    "mutual_information",
    "renyi_divergence",
    "renyi_entropy",
    "squared_hellinger",
    "squared_loss",
]
