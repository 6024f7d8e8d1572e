"""Evaluates joint leaves at blocks of rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.leaves.family import Block, Piece, Reader
from pcli.leaves.joint.stacked import Stacked


class JointReader(Reader):
    def __init__(self, leaves: Stacked, units: Array) -> None:
        super().__init__(leaves, units)
        _, negative = leaves.signs()
        self.signed = bool(negative.any())
        self._parts = leaves.parts

    def pieces(self, block: Block) -> Iterator[Piece]:
        cells = block.columns if block.gaps is None else np.where(block.gaps, np.nan, block.columns)
        for positions, stack in self._parts:
            values = stack.at(cells[stack.form.scope])
            negative = values.negative if self.signed else None
            yield Piece(ragged.as_index(self.units[positions]), values.log, negative)

    def read(self, block: Block, logs: Array, negative: Array | None) -> None:
        for piece in self.pieces(block):
            logs[piece.units] = piece.log
            if negative is not None and piece.negative is not None:
                negative[piece.units] = piece.negative
