"""Random streams, one for each purpose. None depends on how much of another was used, so a run can resume."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    """The numbers seed the streams, so changing one changes every model."""

    SHUFFLE = 0  # the rows of a chunk
    DEAL = 1  # the rows of a page
    JITTER = 2  # a rounded cell's place within its step
    ORDER = 3  # the pages and rows of an epoch
    STRUCTURE = 4  # vtrees, clusters and first parameters
    APART = 5  # the order of a replica's own rows


def generator(seed: int, purpose: Purpose, *place: int) -> np.random.Generator:
    """The stream for one purpose, at one place such as an epoch or a page."""
    return np.random.default_rng([seed, int(purpose), *place])
