"""Forward and backward passes of sums, products and dense groups."""

from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.learning.training.parts import Batch, Part, Simplices

# Float32 numbers near underflow are a hundred times slower to multiply, and terms this small change nothing.
LOWEST_SHIFT, LOWEST_FLOW = -25.0, 1e-12


class Inputs:
    """Gathers some units' values, and adds flows back to them."""

    def __init__(self, units: Array, alone: Array, device: Device) -> None:
        """`alone` says of every unit whether it has only one parent."""
        self.units, self._add = device.put(units), None if alone[units].all() else device.scatter(units.ravel())

    def add(self, flows: Array, amounts: Array) -> None:
        if self._add is None:
            flows[self.units] = amounts
        else:
            self._add(flows, np.broadcast_to(amounts, (*self.units.shape, flows.shape[1])).reshape(-1, flows.shape[1]))


def _shifted(logs: Array, lowest: float) -> tuple[Array, Array]:
    top = logs.max(axis=1, keepdims=True)
    logs -= top
    return np.exp(logs.clip(lowest, 0, out=logs), out=logs), top


class Products(Part):
    def __init__(self, units: slice, inputs: Inputs) -> None:
        self.units, self.inputs, self.state = units, inputs, {}

    def forward(self, values: Array, batch: Batch) -> None:
        values[self.units] = values[self.inputs.units].sum(axis=1)

    def backward(self, flows: Array, batch: Batch, kept: None) -> None:
        self.inputs.add(flows, flows[self.units][:, None])


class Sums(Simplices):
    def __init__(self, units: slice, inputs: Inputs, weights: Array) -> None:
        super().__init__(weights)
        self.units, self.inputs = units, inputs

    def forward(self, values: Array, batch: Batch) -> Array:
        terms, top = _shifted(values[self.inputs.units] + self.working[0][:, :, None], 2 * LOWEST_SHIFT)
        total = terms.sum(axis=1, keepdims=True)
        values[self.units] = (np.log(total) + top)[:, 0]
        terms /= total
        return terms

    def backward(self, flows: Array, batch: Batch, kept: Array) -> Array:
        kept *= flows[self.units][:, None]
        kept *= kept > LOWEST_FLOW
        self.inputs.add(flows, kept)
        return kept.sum(axis=2)


class Groups(Simplices):
    """Dense groups, with weights of shape (groups, outputs, products)."""

    def __init__(self, units: slice, left: Inputs, right: Inputs, weights: Array, tucker: bool, device: Device) -> None:
        super().__init__(weights)
        self.units, self.left, self.right, self.tucker, self.device = units, left, right, tucker, device

    def refresh(self) -> None:
        self.working = (self.state["weights"],)

    def forward(self, values: Array, batch: Batch) -> Any:
        a, b = values[self.left.units], values[self.right.units]
        if self.tucker:
            (a, top), (b, top_b) = _shifted(a, LOWEST_SHIFT), _shifted(b, LOWEST_SHIFT)
            top, total = top + top_b, self.device.tucker(self.working[0], a, b)
        else:
            a += b
            a, top = _shifted(a, 2 * LOWEST_SHIFT)
            total = self.working[0] @ a
        total += 1e-30
        out = np.log(total, out=values[self.units].reshape(total.shape))
        out += top
        return a, b if self.tucker else None, total

    def backward(self, flows: Array, batch: Batch, kept: Any) -> Array:
        (a, b, total), weights = kept, self.working[0]
        ratio = np.divide(flows[self.units].reshape(total.shape), total, out=total)
        ratio += LOWEST_FLOW
        if self.tucker:
            counts, of_left, of_right = self.device.tucker_shares(weights, a, b, ratio)
        else:
            counts = ratio @ a.swapaxes(1, 2)
            of_left = of_right = np.multiply(a, weights.swapaxes(1, 2) @ ratio, out=a)
        self.left.add(flows, of_left)
        self.right.add(flows, of_right)
        counts *= weights
        return counts
