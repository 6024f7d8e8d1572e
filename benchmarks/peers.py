"""pcli beside each installed peer, on the same work, in one run.

    python benchmarks/peers.py [PART…] [--data FOLDER]

Each line gives the other side's time over pcli's, with its range over the turns, and both sides' peak memory.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import inference
from networks import Einsum
from sides import machine, race, row

BATCH = 200
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # of glibc's mallopt
DEVICES = ["cpu", "numba"] if find_spec("numba") else ["cpu"]


def pcli_training(shape, rows, bins=0, threads=1, batch=BATCH, device="cpu"):
    """Steps of Adam on all parameters, as the peers take them."""
    import pcli
    from pcli.backends.registry import find_device
    from pcli.learning.data.standardization import Standardization
    from pcli.learning.learners.initial_splines import with_splines
    from pcli.learning.training.engine import tally_in_blocks, update
    from pcli.learning.training.network import Network
    from pcli.learning.training.parts import Fitting, Placement, Step

    einsum = Einsum(*shape)
    circuit, data = einsum.in_pcli(), einsum.rows(rows)
    if bins:
        circuit = with_splines(circuit, bins)
    network = Network(circuit, Standardization.identity(einsum.columns), Fitting.ADAM, Placement(find_device(device)))

    def work():
        with pcli.limits(threads=threads):
            for number, part in enumerate(np.split(data, rows // batch), 1):
                update(network, tally_in_blocks(network, Network.tally, part), Step(number, 1.0, 0.0, 1e-3))

    return (work,) if bins else (work, lambda: network.score(data[:BATCH]).log_likelihood)


def training_kernel(tucker, units, device):
    """A hundred passes up and down through one dense layer of about 2,048 products, on 256 rows."""
    from pcli.backends.registry import find_device
    from pcli.backends.training import training_on

    loops = training_on(find_device(device))
    size = units ** (1 + tucker)
    groups = max(1, 2048 // size)
    weights = loops.floats(np.full((groups, units, size), 1 / size))
    first = 2 * groups * units
    sides = tuple(loops.inputs(side, adds=False) for side in np.arange(first).reshape(2, groups, units))
    values, shares = (loops.empty(3 * groups * units, 256) for _ in range(2))
    values[:], shares[:] = np.random.default_rng(0).normal(size=values.shape), 1
    up, down = (loops.tucker_up, loops.tucker_down) if tucker else (loops.hidden_up, loops.hidden_down)

    def work():
        for _ in range(100):
            down(weights, sides, first, shares, up(weights, sides, first, values))

    return (work,)


def pcli_evaluation(shape, rows, threads=1, device="cpu"):
    import pcli

    circuit, data = (einsum := Einsum(*shape)).in_pcli(), einsum.rows(rows)

    def work():
        with pcli.limits(threads=threads):
            return pcli.eval(circuit, data, log=True, device=device)

    return work, work


def _keep_freed_memory():
    """Saves a peer its page faults."""
    for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
        ctypes.CDLL(None).mallopt(option, value)


def _torch_model(peer, einsum, dtype):
    import torch

    _keep_freed_memory()
    torch.set_default_dtype(getattr(torch, dtype))
    if peer == "spflow":
        model = einsum.in_spflow()
        return model, model.log_likelihood
    from cirkit.pipeline import PipelineContext

    model = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True).compile(einsum.in_cirkit())
    return model, model


def torch_training(peer, shape, rows):
    import torch

    model, log_density = _torch_model(peer, einsum := Einsum(*shape), "float32")
    data, optimizer = torch.tensor(einsum.rows(rows)).float(), torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def work():
        for part in data.split(BATCH):
            optimizer.zero_grad()
            (-log_density(part).mean()).backward()
            optimizer.step()

    return work, lambda: log_density(data[:BATCH]).sum().item()


def torch_evaluation(peer, shape, rows):
    import torch

    _, log_density = _torch_model(peer, einsum := Einsum(*shape), "float64")
    data = torch.tensor(einsum.rows(rows))

    def work():
        with torch.inference_mode():
            return torch.cat([log_density(part).flatten() for part in data.split(BATCH)]).numpy()

    return work, work


def _in_sparc(path):
    import sparc

    import pcli
    from pcli.leaves.categorical import CategoricalLeaves

    _keep_freed_memory()
    circuit = pcli.load(path)
    graph, leaves, weights = circuit.graph, circuit.leaves, circuit.graph.weights.values()
    tables = leaves.batch(CategoricalLeaves).matrix().values()
    nodes = [
        sparc.CategoricalInputNode(scope_var=int(v), probabilities=list(t)) for v, t in zip(leaves.variable, tables)
    ]
    for unit in range(len(leaves), len(graph)):
        children, own = (
            [nodes[below] for below in graph.inputs_of(unit)],
            weights[graph.offsets[unit] : graph.offsets[unit + 1]],
        )
        nodes.append(
            sparc.SumNode(children=children, parameters=list(own))
            if graph.kinds[unit] == 1
            else sparc.ProductNode(children=children)
        )
    return nodes[-1]


def psdd_evaluation(tool, data):
    """The tool is sparc, one of pcli's devices, or pcli with its own choice."""
    import pcli

    rows = np.loadtxt(data / "binary/plants.train.data.gz", delimiter=",", dtype=np.int32)[:8192]
    path = data / "atlas/plants_500.psdd"
    model = _in_sparc(path).compile() if tool == "sparc" else pcli.load(path)
    device = None if tool == "pcli" else tool

    def work():
        return model.log_likelihood(rows) if tool == "sparc" else pcli.eval(model, rows, log=True, device=device)

    return work, work


def psdd_product(tool, data):
    import pcli

    if tool == "numba":  # the walk uses its compiled loops once they are loaded
        import pcli.backends.compiled.device
    p, q = ((_in_sparc if tool == "sparc" else pcli.load)(data / f"atlas/plants_{size}.psdd") for size in (200, 500))

    def work():
        return (
            float(pcli.query("integral(p * q)", p=p, q=q)) if tool != "sparc" else sys.modules["sparc"].exp_query(p, q)
        )

    return work, work


def tucker_product(tool, units, value):
    """Both sides start from their own circuits, so cirkit's time includes compiling the product."""
    p, q = (getattr(Einsum(64, units, 1, seed), f"in_{tool}")() for seed in (0, 1))

    def in_pcli():
        import pcli

        return pcli.query("integral(p * q)", p=p, q=q).log

    def in_cirkit():
        import cirkit.symbolic.functional as functional
        import torch
        from cirkit.pipeline import PipelineContext

        _keep_freed_memory()
        context = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True)
        with torch.no_grad():
            result = context.compile(functional.integrate(functional.multiply(p, q)))().item()
        np.testing.assert_allclose(result, value, rtol=1e-4)  # checked here, since one more run would take a minute

    return (in_pcli, in_pcli) if tool == "pcli" else (in_cirkit,)


def command(*words):
    return (lambda: subprocess.run(words, check=True, capture_output=True),)


def _report(work, names, results):
    for name, result in zip(names, results[1:]):
        rate = f"{np.median(results[0].seconds):.3g} s"
        row(work, name, result.over(results[0]), rate, f"{results[0].mebibytes:,.0f} / {result.mebibytes:,.0f} MiB")


def einsum(_):
    peers = [peer for peer in ("cirkit", "spflow") if find_spec(peer)]
    for columns, rows in ((8, 4000), (43, 1000)):
        for work, ours, theirs in (
            ("Train", pcli_training, torch_training),
            ("Evaluate", pcli_evaluation, torch_evaluation),
        ):
            shape = (columns, 10, 10)
            sides = [(partial(ours, device=device), shape, rows) for device in DEVICES]
            results = race(*sides, *((theirs, peer, shape, rows) for peer in peers), turns=9)
            for device, result in zip(DEVICES, results):
                _report(f"{work}, {columns} columns, {rows:,} rows, {device}", peers, [result, *results[len(sides) :]])


def flows(_):
    for shape, rows in (((3, 10, 10), 4000), ((8, 20, 20), 1000), ((43, 20, 20), 400)):
        for device in DEVICES:
            results = race(*((partial(pcli_training, device=device), shape, rows, bins) for bins in (0, 16)))
            name = f"pcli with flow leaves, at {rows / np.median(results[1].seconds):,.0f} rows/s"
            _report(f"Train, {shape[0]} columns, k = r = {shape[1]}, {rows:,} rows, {device}", [name], results)


def tucker(_):
    if find_spec("cirkit"):
        value = tucker_product("pcli", 8, None)[0]()
        results = race(*((tucker_product, tool, 8, value) for tool in ("pcli", "cirkit")), turns=1, warm=False)
        _report("∫ pq, 64 variables, Tucker layers of 8", ["cirkit"], results)


def start(arguments):
    if arguments.data:
        import pcli

        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{size}.h5" for size in (200, 500)]
            for size, path in zip((200, 500), paths):
                pcli.convert(arguments.data / f"atlas/plants_{size}.psdd", path)
            base, ours = race(
                (command, sys.executable, "-c", "import numpy, h5py"),
                (command, sys.executable, "-m", "pcli", "kld", *paths),
                turns=15,
            )
        row(
            "import numpy, h5py", "pcli kld on the plants pair", ours.over(base), f"{np.median(base.seconds):.3g} s", ""
        )


def matrix_products(threads):
    """The most that two cores can give on this machine: work that shares nothing and holds no lock."""
    pool, a = ThreadPoolExecutor(threads), np.ones((256, 256))
    return (lambda: list(pool.map(lambda _: [a @ a for _ in range(200)], range(2))),)


def networks(arguments):
    if arguments.data and find_spec("pyagrum"):
        inference.report(arguments.data / "networks")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (einsum, flows, tucker, start, networks)}
    print(machine(), end="\n\n")
    row("Work", "Other side", "Its time over the first's", "The first's time", "Peak memory")
    for name in arguments.parts or parts:
        parts[name](arguments)
