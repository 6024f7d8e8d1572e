"""Categorical and Gaussian leaves in training, and leaves that stay as they are.

A part's leaves form a (variables, leaves) array, so that a column is read once for all the leaves on it.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.learning.training.parts import LOG_ZERO, Batch, Part, Simplices, Step, adam
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import LOG_NORMAL


class Categoricals(Simplices):
    prior = 0.2

    def __init__(self, units: Array, variables: Array, tables: Array, device: Device) -> None:
        super().__init__(tables)
        self.units, self.variables = units, variables
        self._states = device.put(np.arange(tables.shape[2], dtype=tables.dtype)[:, None])

    def forward(self, values: Array, batch: Batch) -> Array:
        one_hot = batch.standard[self.variables][:, None] == self._states
        if batch.present is not None:
            one_hot &= batch.present[self.variables][:, None]
        one_hot = one_hot.astype(values.dtype)
        values[self.units] = self.working[0] @ one_hot
        return one_hot

    def backward(self, flows: Array, batch: Batch, kept: Array) -> Array:
        return flows[self.units] @ kept.swapaxes(1, 2)

    def begin(self, flows: Array, statistics: Array | None) -> None:
        self.state["counts"] = flows[self.units] * self.state["weights"]


class Gaussians(Part):
    """Fitted by EM or by Adam, in standard units. Their statistics are the moments 0, 1 and 2 of the z-scores."""

    prior = 16.0  # imagined rows that pull a variance towards what is usual for the variable's leaves

    def __init__(
        self, units: Array, variables: Array, mean: Array, std: Array, narrowest: Array, em: bool, dtype: type
    ) -> None:
        self.units, self.variables, self.narrowest, self.dtype = units, variables, narrowest, dtype
        self.em, self.state = em, {"mean": mean, "std": std}

    def refresh(self) -> None:
        mean, std = self.state["mean"][..., None], self.state["std"][..., None]
        self.working = tuple(a.astype(self.dtype) for a in (mean, 0.5**0.5 / std, LOG_NORMAL - np.log(std)))

    def forward(self, values: Array, batch: Batch) -> Array:
        mean, slope, peak = self.working
        z = batch.standard[self.variables][:, None] - mean  # over √2, which saves a pass
        z *= slope
        logs = z * z
        np.subtract(peak, logs, out=logs)
        if batch.present is not None:
            logs *= batch.present[self.variables][:, None]
        values[self.units] = logs
        return z

    def backward(self, flows: Array, batch: Batch, kept: Array) -> Array:
        flow = flows[self.units]
        if batch.present is not None:
            flow *= batch.present[self.variables][:, None]
        count = np.einsum("vkn->vk", flow)
        flow *= kept
        return np.stack([count, 2**0.5 * np.einsum("vkn->vk", flow), 2 * np.einsum("vkn,vkn->vk", flow, kept)])

    def begin(self, flows: Array, statistics: Array | None) -> None:
        self.state["count"] = flows[self.units][..., 0].astype(float)
        self.state["squares"] = self.state["count"] * self.state["std"] ** 2

    def update(self, statistics: Array, step: Step) -> None:
        state, kept = self.state, 1 - step.em_rate
        if not self.em:  # the mean moves in units of the std, and the std by its logarithm
            move, stretch = adam(state, step.weight * np.stack([statistics[1], statistics[2] - statistics[0]]), step)
            state.update(
                mean=state["mean"] + state["std"] * move, std=np.maximum(state["std"] * np.exp(stretch), self.narrowest)
            )
            return
        added, first, second = statistics.astype(float) * (step.em_rate * step.weight)
        count = kept * state["count"] + added + 1e-9
        shift = state["std"] * first / count
        squares = np.maximum(kept * state["squares"] + state["std"] ** 2 * second - count * shift**2, 0)
        narrowest = np.maximum(self.narrowest, 1e-5 * np.abs(state["mean"]))  # float32 resolves no more
        own = np.log(np.maximum(squares / count, narrowest**2))
        usual = np.exp((count * own).sum(axis=1, keepdims=True) / count.sum(axis=1, keepdims=True))
        # New rows spread wider than those that a leaf has picked for itself, the more so the fewer these are.
        variance = (squares + self.prior * usual) / (count + self.prior - 1) * (1 + 4 / (count + 5))
        std = np.maximum(np.sqrt(variance), narrowest)
        state.update(count=count, squares=squares, mean=state["mean"] + shift, std=std)


class Fixed(Part):
    """Normalised real leaves without parameters to fit, evaluated as a circuit would evaluate them."""

    def __init__(self, units: Array, variables: Array, reals: RealLeaves, log_scale: Array, device: Device) -> None:
        self.units, self.variables, self.reals, self.log_scale, self.device = units, variables, reals, log_scale, device
        self.state = {}

    def forward(self, values: Array, batch: Batch) -> None:
        x = self.device.get(batch.raw)[self.variables]
        logs = np.where(np.isnan(x), 0.0, self.reals.at(np.nan_to_num(x)).log + self.log_scale[:, None])
        values[self.units] = self.device.put(np.maximum(logs, LOG_ZERO).astype(values.dtype))

    def backward(self, flows: Array, batch: Batch, kept: None) -> None:
        return None
