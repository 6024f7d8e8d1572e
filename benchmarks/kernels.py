"""What the dense kernels make of the machine: their rate as a share of that of a large matrix product."""

import numpy as np

from peers import training_kernel
from sides import race

LAYERS = {"Tucker, 10 units": (True, 10), "Tucker, 20 units": (True, 20), "hidden tree, 64 states": (False, 64)}
SIDE = 768  # of the large matrices
GROUPS, ROWS = 40, 8192  # of the evaluated chain


def matrix_product(dtype):
    a = np.ones((SIDE, SIDE), dtype)
    return (lambda: [a @ a for _ in range(10)],)


def evaluation_kernel(tucker, units):
    """A chain of dense groups on leaves whose values are given, so that nothing else is timed."""
    from pcli.backends import plan
    from pcli.backends.registry import find_device

    rng, none, own = np.random.default_rng(0), np.zeros(0, int), np.arange(units)[None]
    shape = (1, *[units] * (2 + tucker))
    layers = tuple(plan.Groups((g + 2) * units, own + (g + 1) * units, own, rng.random(shape)) for g in range(GROUPS))
    leaves = (
        plan.Splines(none, np.zeros(1, int), np.zeros((0, 5))),
        plan.Densities(none, none, none, none, np.zeros((0, 6))),
        plan.Tables(none, none, np.zeros(1, int), np.zeros(0)),
        plan.Given(np.arange(2 * units)),
    )
    run = find_device("numba").fused(plan.Plan(0, (GROUPS + 2) * units, *leaves, layers))
    logs = rng.normal(size=(2 * units, ROWS))
    return (lambda: run(logs, None),)


def shares(training):
    """For each kind of layer, in float32 for training and in float64 for evaluation."""
    found = {}
    for name, (tucker, units) in LAYERS.items():
        products = units ** (1 + tucker)
        if training:  # a pass up and down is three products of matrices
            side, operations = (training_kernel, tucker, units, "numba"), 6 * 100 * max(1, 2048 // products) * 256
        else:
            side, operations = (evaluation_kernel, tucker, units), 2 * GROUPS * ROWS
        product, kernel = race((matrix_product, "f" if training else "d"), side)
        rates = operations * units * products / kernel.seconds, 10 * 2 * SIDE**3 / product.seconds
        found[name] = float(np.median(rates[0] / rates[1]))
    return found
