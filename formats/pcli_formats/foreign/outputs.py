"""Chooses among the outputs of a model that has several."""

from pcli_formats.errors import FormatError


def selected(select: int | None, outputs: int, name: str) -> int:
    """The output that `select` names. A model with just one needs no choice."""
    if select is None and outputs == 1:
        return 0
    if select is None or not 0 <= select < outputs:
        raise FormatError(
            f"{name}: has {outputs} outputs. Choose one with `pcli convert --select K`, for K from 0 to {outputs - 1}."
        )
    return select
