"""One random einsum network with Gaussian leaves, built alike in pcli, cirkit and SPFlow.

Each replica splits the columns into 2^depth regions, multiplies the leaves within a region, and joins regions in pairs.
"""

import numpy as np


class Einsum:
    def __init__(self, columns, units, replicas, seed=0):
        rng, self.columns, self.units, self.replicas = np.random.default_rng(seed), columns, units, replicas
        self.depth = int(np.log2(columns))
        orders = [rng.permutation(columns) if replicas > 1 else np.arange(columns) for _ in range(replicas)]
        self.regions = [np.array_split(order, 2**self.depth) for order in orders]
        self.mean, self.std = (
            rng.normal(size=(replicas, columns, units)),
            rng.uniform(0.5, 1.5, (replicas, columns, units)),
        )
        shapes = [(replicas, 2**level, units if level else 1) for level in reversed(range(self.depth))]
        self.weights = [rng.dirichlet(np.ones(units**2), shape).reshape(*shape, units, units) for shape in shapes]

    def rows(self, count):
        return np.random.default_rng(1).normal(size=(count, self.columns))

    def in_pcli(self):
        from pcli import Variable
        from pcli.arrays.signed import Signed
        from pcli.circuit.builder import Builder
        from pcli.circuit.dense import Dense
        from pcli.leaves.leaves import Leaves
        from pcli.leaves.real.family import RealLeaves

        builder = Builder(tuple(Variable(f"x{v + 1}") for v in range(self.columns)))
        gaussians = RealLeaves.gaussians(np.indices(self.mean.shape)[1].ravel(), self.mean.ravel(), self.std.ravel())
        leaves = builder.leaves(Leaves.of(gaussians)).reshape(self.mean.shape)
        units = np.array(
            [
                builder.products(own[region].T) if len(region) > 1 else own[region[0]]
                for own, regions in zip(leaves, self.regions)
                for region in regions
            ]
        )
        for weights in self.weights:
            units = builder.dense(Dense(units[::2], units[1::2], (weights.reshape(-1, *weights.shape[2:]),)))
        return builder.finish(builder.sums(units.T, Signed.of(1 / self.replicas))[0])

    def in_cirkit(self):
        from cirkit.symbolic import layers, parameters
        from cirkit.symbolic.circuit import Circuit
        from cirkit.symbolic.initializers import ConstantTensorInitializer
        from cirkit.utils.scope import Scope

        inputs = {}

        def add(layer, *below):
            inputs[layer] = list(below)
            return layer

        def parameter(values, function=None):
            tensor = parameters.TensorParameter(
                *values.shape, initializer=ConstantTensorInitializer(np.log(values) if function else values)
            )
            return (
                parameters.Parameter.from_unary(function(values.shape), tensor)
                if function
                else parameters.Parameter.from_input(tensor)
            )

        def mixture(weights, *below):
            weight = parameter(weights, parameters.SoftmaxParameter)
            return add(layers.SumLayer(weights.shape[1] // len(below), len(weights), len(below), weight=weight), *below)

        def region(r, variables):
            own = [
                {"mean": parameter(self.mean[r, v]), "stddev": parameter(self.std[r, v], parameters.ExpParameter)}
                for v in variables
            ]
            leaves = [
                add(layers.GaussianLayer(Scope([int(v)]), self.units, **given)) for v, given in zip(variables, own)
            ]
            return add(layers.HadamardLayer(self.units, len(leaves)), *leaves) if len(leaves) > 1 else leaves[0]

        roots = []
        for r, regions in enumerate(self.regions):
            level = [region(r, variables) for variables in regions]
            for weights in self.weights:
                pairs = [add(layers.KroneckerLayer(self.units), *pair) for pair in zip(level[::2], level[1::2])]
                level = [mixture(w.reshape(len(w), -1), pair) for w, pair in zip(weights[r], pairs)]
            roots += level
        output = mixture(np.full((1, self.replicas), 1 / self.replicas), *roots) if self.replicas > 1 else roots[0]
        return Circuit(list(inputs), {layer: below for layer, below in inputs.items() if below}, [output])

    def in_spflow(self):
        import torch
        from spflow.meta.data import Scope
        from spflow.modules.einsum.einsum_layer import EinsumLayer
        from spflow.modules.leaves.normal import Normal
        from spflow.zoo.einet import Einet

        def tensor(values):
            return torch.tensor(values, dtype=torch.get_default_dtype())

        mean, std = (tensor(values.transpose(1, 2, 0)) for values in (self.mean, self.std))
        leaves = Normal(
            Scope(list(range(self.columns))), self.units, self.replicas, loc=mean, scale=std, validate_args=False
        )
        model = Einet([leaves], 1, self.units, self.units, self.depth, self.replicas, layer_type="einsum")
        model.factorize.indices.zero_()
        for r, regions in enumerate(self.regions):
            for at, variables in enumerate(regions):
                model.factorize.indices[variables, at, r] = 1
        layers = sorted(
            (m for m in model.modules() if isinstance(m, EinsumLayer)), key=lambda layer: -len(layer.weights)
        )
        for layer, weights in zip(layers, self.weights, strict=True):
            layer.weights = tensor(weights.transpose(1, 2, 0, 3, 4))
        model.root_node.weights = torch.full_like(model.root_node.weights, 1 / self.replicas)
        return model
