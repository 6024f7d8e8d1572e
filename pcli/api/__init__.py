"""What `import pcli` offers: every command as a typed function."""

from pcli.analysis.compare import compare
from pcli.analysis.filling import impute, predict
from pcli.analysis.rows import evaluate as eval
from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit, Verdict
from pcli.io.circuits import from_sklearn, load
from pcli.io.examples import examples
from pcli.io.saving import convert, save
from pcli.io.tables import TableOptions
from pcli.learning.learn import learn
from pcli.leaves.variables import Variable
from pcli.logic.conditioning import condition
from pcli.operations.logarithms import exp, log
from pcli.operations.marginals import marginalize, normalize, rename
from pcli.operations.products import divide, multiply, power, support
from pcli.operations.sums import add as sum
from pcli.operations.sums import uniform
from pcli.operations.transforms import transform
from pcli.pictures.dot import draw
from pcli.pictures.plots import plot
from pcli.queries.composed import query
from pcli.queries.estimator import Estimate
from pcli.queries.expectations import expect, expect_rows, integrate, moment, prob
from pcli.queries.explain import explain
from pcli.queries.information import (
    cauchy_schwarz,
    chi_squared,
    cross_entropy,
    entropy,
    itakura_saito,
    kld,
    renyi_divergence,
    renyi_entropy,
    squared_hellinger,
    squared_loss,
)
from pcli.queries.inspection import check, info
from pcli.queries.matrix import matrix
from pcli.queries.mutual import mutual_information
from pcli.queries.sampling import most_probable as map
from pcli.queries.sampling import sample
from pcli.runtime.clusters import cluster
from pcli.runtime.errors import BadInput, NotTractable, OverLimit, PcliError
from pcli.runtime.resources import limits
from pcli.runtime.version import __version__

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
    "__version__",
    "cauchy_schwarz",
    "check",
    "chi_squared",
    "cluster",
    "compare",
    "condition",
    "convert",
    "cross_entropy",
    "divide",
    "draw",
    "entropy",
    "eval",
    "examples",
    "exp",
    "expect",
    "expect_rows",
    "explain",
    "from_sklearn",
    "impute",
    "info",
    "integrate",
    "itakura_saito",
    "kld",
    "learn",
    "limits",
    "load",
    "log",
    "map",
    "marginalize",
    "matrix",
    "moment",
    "multiply",
    "mutual_information",
    "normalize",
    "plot",
    "power",
    "predict",
    "prob",
    "query",
    "rename",
    "renyi_divergence",
    "renyi_entropy",
    "sample",
    "save",
    "squared_hellinger",
    "squared_loss",
    "sum",
    "support",
    "transform",
    "uniform",
]
