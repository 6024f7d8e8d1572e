"""The exponential of a sum of functions of one variable, which is a product of their exponentials."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.contraction import contract
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Descent, downward
from pcli.inference.logs import unit_values
from pcli.inference.requirements import EXPONENTIAL, require
from pcli.inference.semirings import Maxima
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import Lines, RealLeaves
from pcli.leaves.variables import are_real, sizes
from pcli.operations.sums import STRUCTURAL
from pcli.runtime.errors import NotTractable


@quiet
def exp(circuit: Circuit) -> Circuit:
    """exp p, as one fully factorised product (Proposition 3.1).

    p must be a sum of functions of one variable: any for categorical variables, and linear for real ones.
    """
    require(circuit, EXPONENTIAL, "exp")
    leaves = circuit.leaves
    lines = _lines(circuit)
    # From a reference point, the first state or 0, each leaf is its value there plus a part that varies.
    categoricals = leaves.batch(CategoricalLeaves)
    entries = categoricals.entries.values()
    first_entries = entries[categoricals.offsets[:-1]]
    rises = entries - first_entries.repeat(categoricals.sizes)
    varies = leaves.woven([ragged.reduce(np.logical_or, rises != 0, categoricals.offsets, False), lines.slope != 0])
    constant, derivatives = _expansion(circuit, leaves.woven([first_entries, lines.intercept]), varies)

    variables = circuit.variables
    real = are_real(variables)
    offsets = ragged.offsets_of(sizes(variables))
    _, states = ragged.select(offsets, categoricals.variable)
    rises *= derivatives[leaves.units_of(CategoricalLeaves)].repeat(categoricals.sizes)
    logs = np.bincount(states, rises, offsets[-1])
    slopes = lines.slope * derivatives[leaves.units_of(RealLeaves)]
    rates = np.bincount(leaves.batch(RealLeaves).variable, slopes, len(variables))[real]
    if not (np.isfinite(logs).all() and np.isfinite(rates).all() and np.isfinite(constant)):
        raise NotTractable(f"the exponential of {circuit.source} is beyond even a logarithm's range.")

    factors = Leaves.ones(variables)
    factors = factors.with_batch(factors.batch(CategoricalLeaves).with_entries(Signed.exp(logs)))
    factors = factors.with_batch(RealLeaves.exponentials(np.flatnonzero(real), rates))
    builder = Builder(variables)
    product = builder.products(builder.leaves(factors)[None])
    root = builder.sums(product[None], Signed.exp(constant))[0]
    return builder.finish(root, dict.fromkeys((*STRUCTURAL, "deterministic", "non_negative"), YES))


def _lines(circuit: Circuit) -> Lines:
    """The real leaves, which must all be lines."""
    for leaf in circuit.leaves.units_of(JointLeaves)[:1]:
        raise _not_linear(circuit, f"leaf {circuit.label(leaf)} is on several variables")
    lines = circuit.leaves.batch(RealLeaves).lines()
    if not lines.found.all():
        leaf = circuit.leaves.units_of(RealLeaves)[lines.found.argmin()]
        name = circuit.variables[circuit.leaves.variable[leaf]].name
        raise _not_linear(circuit, f"leaf {circuit.label(leaf)} is not a line in {name}")
    return lines


def _expansion(circuit: Circuit, at_reference: Array, varies: Array) -> tuple[float, Array]:
    """The output at the reference point, and its (leaves,) derivatives there. The arguments are (leaves,) too."""
    graph = circuit.graph
    degrees = _Degrees().of(graph, varies.astype(float))
    if degrees[circuit.root] > 1:
        unit = circuit.label(int(np.argmax(degrees > 1)))
        raise _not_linear(circuit, f"product {unit} multiplies functions of different variables")
    values = unit_values(graph, Signed.of(at_reference)).values()
    derivatives = (np.arange(len(graph)) == circuit.root).astype(float)
    downward(graph.layers, _Derivatives(values, degrees == 1), derivatives)
    return values[circuit.root], derivatives[: len(circuit.leaves)]


class _Degrees(Maxima):
    """The most leaves that vary in any one term of a unit."""

    def weights(self, weights: Signed) -> Array:
        return np.where(weights.nonzero, 0.0, -np.inf)


class _Derivatives(Descent[Array]):
    """(units,): the output's derivative by each unit that varies, where no term has two that do."""

    def __init__(self, at_reference: Array, varies: Array) -> None:
        """Both are (units,)."""
        self.varies = varies
        self.constants = np.where(varies, 1.0, at_reference)  # a product of these leaves out the one that varies

    def sums(self, layer: SumLayer, values: Array) -> None:
        self._add(values, layer.inputs, layer.repeat(values[layer.units]) * layer.weights.values())

    def products(self, layer: ProductLayer, values: Array) -> None:
        others = layer.reduce(np.multiply, self.constants[layer.inputs], 1.0)
        self._add(values, layer.inputs, layer.repeat(values[layer.units] * others))

    def dense(self, layer: DenseLayer, values: Array) -> None:
        groups = layer.groups
        transposed = [matrix.swapaxes(1, 2) for matrix in groups.matrices]
        of_products = contract(transposed, layer.own(values)[:, :, None])
        inputs = groups.product_inputs()
        self._add(values, inputs, of_products * self.constants[inputs].prod(axis=2, keepdims=True))

    def _add(self, derivatives: Array, inputs: Array, amounts: Array) -> None:
        """Add to the (units,) derivatives of those inputs that vary. The amounts broadcast to the inputs' shape."""
        np.add.at(derivatives, inputs, np.where(self.varies[inputs], amounts, 0.0))


def _not_linear(circuit: Circuit, witness: str) -> NotTractable:
    return NotTractable(
        f"exp needs a linear circuit, and {circuit.source} is not one: {witness}. Only a sum of one-variable "
        "tables and of polynomials of degree 1 has an exponential that is a small circuit."
    )
