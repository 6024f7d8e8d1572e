"""The classes that the public functions take, return and raise."""

from pcli.arrays.number import Estimate, Real
from pcli.circuit.circuit import Circuit, Verdict
from pcli.io.tables import TableOptions
from pcli.leaves.variables import Variable
from pcli.runtime.errors import BadInput, NotTractable, OverLimit, PcliError

__all__ = [
    "BadInput",
    "Circuit",
    "Estimate",
    "NotTractable",
    "OverLimit",
    "PcliError",
    "Real",
    "TableOptions",
    "Variable",
    "Verdict",
]
