"""The GPU against pcli's own CPU path, and against PyJuice if that is installed.

    python benchmarks/gpu.py

Its three bars: the CPU's results within float32's error, 20 times the CPU's rate on an einsum network of 43 columns with
k = r = 20, and half of PyJuice's rate on a hidden Chow-Liu tree.
"""

import os
import sys
from importlib.util import find_spec

import numpy as np

from networks import Einsum
from sides import machine, race, row

EINSUM = (43, 20, 20)  # columns, units and replicas
EINSUM_BATCH = 2048
TREE = (256, 256, 256)  # variables, hidden states, and a variable's states
TREE_BATCH = 512
STEPS = 4  # in a turn
EM_RATE = 0.1
FLOAT32_ERROR = 1e-4  # relative: float32's rounding, summed over a batch's rows and a circuit's layers
CPU = "numba" if find_spec("numba") else "cpu"


class HiddenTree:
    """A hidden variable behind each variable. Each hangs on one of the eight before it, which makes the tree deep."""

    def __init__(self, variables, hidden, states):
        self.variables, self.hidden, self.states = variables, hidden, states
        reach = np.random.default_rng(0).integers(1, 9, variables)
        self.parent = {child: max(0, child - int(reach[child])) for child in range(1, variables)}

    def rows(self, count):
        return np.random.default_rng(1).integers(self.states, size=(count, self.variables))

    def in_pcli(self):
        """As PyJuice has it, a variable without children has no sums."""
        from pcli import Variable
        from pcli.arrays.signed import Signed
        from pcli.circuit.builder import Builder
        from pcli.circuit.dense import Dense
        from pcli.leaves.categorical import CategoricalLeaves
        from pcli.leaves.leaves import Leaves

        rng = np.random.default_rng(2)
        labels = tuple(map(str, range(self.states)))
        builder = Builder(tuple(Variable(f"x{v + 1}", labels) for v in range(self.variables)))
        tables = Signed.of(rng.dirichlet(np.ones(self.states), self.variables * self.hidden))
        leaves = CategoricalLeaves.of(np.arange(self.variables).repeat(self.hidden), tables)
        units = list(builder.leaves(Leaves.of(leaves)).reshape(self.variables, self.hidden))
        for v in reversed(range(self.variables)):
            children = np.array([units[child] for child, parent in self.parent.items() if parent == v])
            if len(children):
                below = builder.products(children.T) if len(children) > 1 else children[0]
                weights = rng.dirichlet(np.ones(self.hidden), (1, self.hidden if v else 1))
                units[v] = builder.dense(Dense(units[v][None], below[None], (weights,)))[0]
        return builder.finish(units[0][0])

    def in_pyjuice(self):
        import networkx
        import pyjuice
        from pyjuice.nodes.distributions import Categorical
        from pyjuice.structures.compilation import BayesianTreeToHiddenRegionGraph

        tree = networkx.Graph(list(self.parent.items()))
        root = BayesianTreeToHiddenRegionGraph(tree, 0, self.hidden, Categorical, {"num_cats": self.states})
        return pyjuice.compile(root, verbose=False)


def network_on(device, circuit, em_rate):
    from pcli.backends.registry import find_device
    from pcli.learning.data.standardization import Standardization
    from pcli.learning.training.network import Network
    from pcli.learning.training.parts import Fitting, Placement

    standardization = Standardization.identity(len(circuit.variables))
    return Network(circuit, standardization, Fitting.EM if em_rate else Fitting.ADAM, Placement(find_device(device)))


def take_step(network, batch, number, em_rate):
    from pcli.learning.training.engine import tally_in_blocks, update
    from pcli.learning.training.network import Network
    from pcli.learning.training.parts import Step

    update(network, tally_in_blocks(network, Network.tally, batch), Step(number, 1.0, em_rate, 1e-3))


def pcli_training(model, batch, em_rate, device, threads=1):
    import pcli

    network, data = network_on(device, model.in_pcli(), em_rate), model.rows(STEPS * batch).astype(float)
    network.begin(len(data))

    def work():
        with pcli.limits(threads=threads):
            for number, part in enumerate(np.split(data, STEPS), 1):
                take_step(network, part, number, em_rate)
        network.device.get(network.parts[-1].state["weights"])  # waits for the last update

    return (work,)


def pcli_evaluation(model, batch, device, threads=1):
    import pcli

    circuit, data = model.in_pcli(), model.rows(8 * STEPS * batch)

    def work():
        with pcli.limits(threads=threads):
            pcli.eval(circuit, data, log=True, device=device)

    return (work,)


def pyjuice_training(tree, batch):
    """With its CUDA graphs, and with the rows on the GPU already."""
    import torch
    from pyjuice.optim import MiniBatchEM

    circuit, gpu = tree.in_pyjuice(), torch.device("cuda:0")
    circuit.to(gpu)
    optimizer = MiniBatchEM(circuit, step_size=EM_RATE, pseudocount=0.01)
    parts = [torch.from_numpy(part).to(gpu) for part in np.split(tree.rows(STEPS * batch), STEPS)]
    circuit(parts[0], record_cudagraph=True).mean().backward()
    optimizer.step()

    def work():
        for part in parts:
            circuit(part).mean().backward()
            optimizer.step()
        torch.cuda.synchronize()

    return (work,)


def compare(name, model, batch, em_rate):
    """One batch on both devices. They cut a network into different parts, so the circuits after a step are compared."""
    import pcli

    circuit, rows = model.in_pcli(), model.rows(batch).astype(float)
    found, expected = (pcli.eval(circuit, rows, log=True, device=device) for device in ("cuda", "cpu"))
    _judge(f"Evaluate {name}: error in the logs", np.abs(found / expected - 1).max(), FLOAT32_ERROR)
    gains = []
    for device in ("cuda", "cpu"):
        network = network_on(device, circuit, EM_RATE)
        network.begin(len(rows))
        take_step(network, rows, 1, EM_RATE)
        gains.append(pcli.eval(network.circuit(), rows, log=True, device="cpu") - expected)
    error = np.abs(gains[0] - gains[1]).max() / np.abs(gains[1]).max()
    _judge(f"Train {name}: error in what the rows gain by a step of EM", error, FLOAT32_ERROR)

    network = network_on("cuda", circuit, em_rate)
    network.begin(len(rows))
    launches = network.device.gpu.launches
    launches.clear()
    take_step(network, rows, 1, em_rate)
    row(f"Train {name}: launches in a step, for {len(circuit.graph.layers)} layers", launches.total(), "", "")


def _judge(work, error, bar):
    row(work, f"{error:.1e}", f"at most {bar:.0e}", "met" if error <= bar else "MISSED")


def _report(work, ours, theirs, bar=None):
    verdict = (
        ("", "") if bar is None else (f"{bar}×", "met" if np.median(theirs.seconds / ours.seconds) >= bar else "MISSED")
    )
    row(work, theirs.over(ours), *verdict)


def main():
    import pcli
    from pcli.backends.registry import find_device

    try:
        find_device("cuda")
    except pcli.BadInput as absent:
        sys.exit(f"There is no usable GPU, so nothing was measured. {absent}")
    import cupy

    print(f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, beside {machine()}", end="\n\n")
    row("Work", "Found", "Bar", "")
    einsum, tree, cores = Einsum(*EINSUM), HiddenTree(*TREE), len(os.sched_getaffinity(0))
    compare("the einsum network", einsum, EINSUM_BATCH, 0.0)
    compare("the hidden tree", tree, TREE_BATCH, EM_RATE)
    for work, side in (
        ("Train", (pcli_training, einsum, EINSUM_BATCH, 0.0)),
        ("Evaluate", (pcli_evaluation, einsum, EINSUM_BATCH)),
    ):
        ours, one, every = race((*side, "cuda"), (*side, CPU), (*side, CPU, cores), turns=3)
        _report(f"{work} the einsum network: rate over {CPU}'s on one core", ours, one)
        _report(f"{work} the einsum network: rate over {CPU}'s on {cores} cores", ours, every, 20)
    if find_spec("pyjuice"):
        sides = race((pcli_training, tree, TREE_BATCH, EM_RATE, "cuda"), (pyjuice_training, tree, TREE_BATCH))
        _report("Train the hidden tree: rate over PyJuice's", *sides, 0.5)
    else:
        row("Train the hidden tree: rate over PyJuice's", "PyJuice is not installed", "0.5×", "not measured")


if __name__ == "__main__":
    main()
