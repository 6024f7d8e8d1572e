"""What each operation and query requires of its circuits. Refusals, `--explain`, `info` and the manual's test read it.

Theorems and tables are those of Vergari et al. 2021, *A Compositional Atlas of Tractable Circuit Operations*.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference.components import components
from pcli.inference.properties import CHECKS, stop_at_limit, verdict
from pcli.leaves.variables import listing
from pcli.runtime.errors import NotTractable


class Need(NamedTuple):
    """A property that an input must have, unless it has the alternative."""

    name: str
    alternative: str | None = None

    def __str__(self) -> str:
        names = f"{self.name} or {self.alternative}" if self.alternative else self.name
        return names.replace("_", "-")

    def verdict_on(self, circuit: Circuit) -> Verdict:
        """Yes, or else the witness against the property itself."""
        if self.alternative and verdict(circuit, self.alternative):
            return verdict(circuit, self.alternative)
        return verdict(circuit, self.name)


@dataclass(frozen=True)
class Requirement:
    """One row of the table. Its needs suffice, and some answers come cheaper, such as a divergence that is infinite."""

    name: str
    inputs: tuple[tuple[Need, ...], ...]  # each input's needs, in the order in which they are checked
    theorem: str = ""
    compatible: bool = False  # whether the inputs must be compatible with each other
    ways_out: Mapping[str, str] = field(default_factory=dict)  # by property, where the usual one does not serve

    @property
    def title(self) -> str:
        return f"{self.name}, {self.theorem}" if self.theorem else self.name

    def way_out(self, property_name: str) -> str:
        return self.ways_out.get(property_name, WAYS_OUT[property_name])


_LEARN_DETERMINISTIC = "`pcli learn --deterministic` gives such a circuit."
WAYS_OUT = {
    "decomposable": "Write the factors as separate circuits and join them with `pcli multiply`.",
    "structured_decomposable": "Use a circuit on one vtree: `pcli learn` gives one unless --replicas is above 1.",
    "deterministic": f"{_LEARN_DETERMINISTIC} Without one, cauchy-schwarz and squared-loss "
    "are still exact, and --estimate N gives a Monte Carlo value of an entropy or divergence.",
    "non_negative": "Its square, `pcli power --alpha 2`, is known to be non-negative.",
    "compatible": "Use circuits on one vtree: `pcli learn --like MODEL` gives one, for a MODEL with --replicas 1. "
    "--estimate N gives a Monte Carlo value of a divergence.",
}

DECOMPOSABLE = Need("decomposable")
STRUCTURED = Need("structured_decomposable")
DETERMINISTIC = Need("deterministic")
NON_NEGATIVE = Need("non_negative")
SQUARABLE = Need("structured_decomposable", alternative="deterministic")

# To check one of these is to do the work, so it is `normalizer`, `exp` and `mutual_information` that refuse.
FINITE_MASS = Need("finite_mass")
LINEAR = Need("linear")
MARGINAL_DETERMINISTIC = Need("marginal_deterministic")

_INTEGRABLE = (DECOMPOSABLE,)
_DETERMINISTIC = (DECOMPOSABLE, DETERMINISTIC)
_DENSITY = (DECOMPOSABLE, NON_NEGATIVE, FINITE_MASS)
_DETERMINISTIC_DENSITY = (*_DENSITY, DETERMINISTIC)
_SQUARABLE_DENSITY = (*_DENSITY, SQUARABLE)

# Table 1: operations.
SUM = Requirement("sum", ((), ()), "Proposition A.1")
PRODUCT = Requirement("product", (_INTEGRABLE, _INTEGRABLE), "Theorem 3.1", compatible=True)
NATURAL_POWER = Requirement("natural power", ((DECOMPOSABLE, SQUARABLE),), "Theorem 3.2")
REAL_POWER = Requirement("real power", ((*_DETERMINISTIC, NON_NEGATIVE),), "Theorem 3.3")
WHOLE_POWER = replace(REAL_POWER, inputs=(_DETERMINISTIC,))  # 0, −1, −2, …, which negative numbers have too
QUOTIENT = Requirement("quotient", (_INTEGRABLE, _DETERMINISTIC), "Theorem 3.4", compatible=True)
LOGARITHM = Requirement("logarithm", ((*_DETERMINISTIC, NON_NEGATIVE),), "Theorem 3.5")
EXPONENTIAL = Requirement("exponential", ((DECOMPOSABLE, LINEAR),), "Proposition 3.1")
SUPPORT = Requirement("support", (_DETERMINISTIC,), "Definition A.1")
UNIFORM = Requirement("uniform circuit", ((),), "Appendix A")

# Table 2: information. Each is computed by its formula, so it is a step from Table 1 that refuses.
INTEGRAL = Requirement("integral", (_INTEGRABLE,), "Proposition 2.1")
CROSS_ENTROPY = Requirement("cross entropy", (_DENSITY, _DETERMINISTIC_DENSITY), compatible=True)
ENTROPY = Requirement("Shannon entropy", (_DETERMINISTIC_DENSITY,))
RENYI_ENTROPY = Requirement("Rényi entropy", (_DETERMINISTIC_DENSITY,))
NATURAL_RENYI_ENTROPY = Requirement("natural Rényi entropy", (_SQUARABLE_DENSITY,))
MUTUAL_INFORMATION = Requirement("mutual information", ((*_DENSITY, MARGINAL_DETERMINISTIC),))
KLD = Requirement("Kullback-Leibler", (_DETERMINISTIC_DENSITY, _DETERMINISTIC_DENSITY), compatible=True)
RENYI_DIVERGENCE = replace(KLD, name="Rényi divergence")
NATURAL_RENYI_DIVERGENCE = Requirement(
    "natural Rényi divergence", (_SQUARABLE_DENSITY, _DETERMINISTIC_DENSITY), compatible=True
)
SQUARED_HELLINGER = replace(RENYI_DIVERGENCE, name="squared Hellinger")
CHI_SQUARED = replace(NATURAL_RENYI_DIVERGENCE, name="chi-squared")
ITAKURA_SAITO = replace(KLD, name="Itakura-Saito")
CAUCHY_SCHWARZ = Requirement("Cauchy-Schwarz", (_SQUARABLE_DENSITY, _SQUARABLE_DENSITY), compatible=True)
SQUARED_LOSS = replace(CAUCHY_SCHWARZ, name="squared loss")

# Beyond the two tables.
DISTRIBUTION = Requirement("distribution", (_DENSITY,))
EXPECTATION = Requirement("expectation", (_DENSITY, _INTEGRABLE), compatible=True)
EXACT_MAP = Requirement(
    "exact map",
    (_DETERMINISTIC_DENSITY,),
    ways_out={
        "deterministic": f"{_LEARN_DETERMINISTIC} --approximate takes any circuit, and --of V,V searches "
        "for the exact best states of categorical variables."
    },
)
TRANSFORM = Requirement("change of variables", (_INTEGRABLE,))
ONE_VTREE = Requirement("one vtree", ((STRUCTURED,),))


def is_natural(alpha: float) -> bool:
    return alpha >= 1 and alpha % 1 == 0


def for_power(alpha: float) -> Requirement:
    """The row that covers a power."""
    if is_natural(alpha):
        return NATURAL_POWER
    return REAL_POWER if alpha % 1 else WHOLE_POWER


def unmet(circuit: Circuit, requirement: Requirement, position: int = 0) -> Need | None:
    """The first property that the circuit is not known to have, of those that the input at this position needs."""
    for need in requirement.inputs[position]:
        if need.name in CHECKS and not need.verdict_on(circuit):
            return need
    return None


def require(circuit: Circuit, requirement: Requirement, purpose: str, position: int = 0) -> None:
    """Refuse, with a witness and a way out, unless the circuit can be the input at this position.

    `purpose` is what the user asked for. Compatibility is left to `pairing.pair`, whose walk finds it out.
    """
    need = unmet(circuit, requirement, position)
    if need is None:
        return
    for name in filter(None, need):
        question = f"{purpose} depends on whether {circuit.source} is {name.replace('_', '-')}"
        stop_at_limit(verdict(circuit, name), question)
    found = verdict(circuit, need.name)
    finding = "is not" if found.holds is False else "is not known to be"
    raise NotTractable(
        f"{purpose} needs a {need.name.replace('_', '-')} circuit, and {circuit.source} {finding} one: "
        f"{found.witness}. {requirement.way_out(need.name)}{by_rebuilding(need.name, circuit)}"
    )


def why_not_rebuilt(circuit: Circuit, name: str) -> str:
    """Why restructuring cannot give the circuit a property, whatever the limits. It is empty if it can."""
    real = listing(variable.name for variable in circuit.variables if variable.is_real)
    if name == "non_negative":
        return "no circuit for the same function has other signs"
    if not any(variable.is_real for variable in circuit.variables) or circuit.is_network:
        return ""
    if name in ("deterministic", "decomposable"):
        return (
            f"it would take new leaves on the real variables {real}. `pcli learn --deterministic` fits such a circuit"
        )
    if circuit.leaves.has_joint:
        return "it has joint leaves. `pcli learn --like MODEL` fits a circuit on another's vtree"
    if not components(circuit):
        return f"it has the real variables {real}, and is no mixture of circuits that each follow one vtree"
    return ""


def by_rebuilding(name: str, *circuits: Circuit) -> str:
    """The sentence that a refusal ends with, if restructuring would give the circuits the property."""
    if any(why_not_rebuilt(circuit, name) for circuit in circuits):
        return ""
    return " Or rebuild exactly, with --restructure or `pcli restructure`, at a cost that may be exponential."
