"""The deterministic learner: a decision diagram that reads the variables in order.

After each variable the rows are in one of a few states, which is all that the model remembers of them. A state
splits the next variable into ranges, and ranges whose rows have a similar future lead to the same next state.
Since a row has one path, the circuit is deterministic; since no range is left empty, its support is full.
"""

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.data.dependence import information_of
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import Cells
from pcli.learning.learners.diagram import layout
from pcli.learning.learners.diagram.counting import recounted
from pcli.learning.learners.diagram.growth import Grower
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.vtrees import chain_vtree
from pcli.learning.settings import Settings
from pcli.learning.training.run import Stage

PAIR_BUDGET = 2e6  # about how many pairs of edges a divergence between two models may have to walk
CELLS_PER_ROOT_ROW = 1.5  # finer cells follow a sharper dependence, and hold fewer rows each
MAX_REAL_CELLS = 1000  # over all real variables, which leaves some of the budget for states
MAX_HALVINGS = 8  # of one variable: its kernels cost the square of its 256 cells
ROWS_PER_STATE = 10  # a state with fewer could tell little from the marginal
WIDTH_DIVISORS = (16, 4, 2, 1)  # of the most states, for the widths to try; narrow ones cost little


class DecisionDiagram(Learner):
    name = "--deterministic"
    options = frozenset({"deterministic", "units", "leaf", "epochs", "like"})
    leaves = ("flow",)

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return bool(settings.deterministic)

    def start(self, table: Table) -> Circuit:
        vtree = layout.larger_side_last(self.vtree or chain_vtree(information_of(table)))
        order = layout.left_to_right(vtree)
        cells = Cells(table, _cells_per_real(table))
        widths = [self.settings.units] if self.settings.units else _widths(table, cells, vtree, order)
        grower = Grower(table, cells, order, generator(table.seed, Purpose.STRUCTURE))
        levels = grower.best_levels(widths)
        if not grower.saw_every_cell:
            levels = recounted(levels, table, cells)
        circuit = layout.as_circuit(levels, cells, vtree)
        states = max(level.states for level in levels)
        self.tell(f"structure: a deterministic decision diagram with --units {states}")
        return circuit

    def stages(self, table: Table) -> list[Stage]:
        return []


def _cells_per_real(table: Table) -> int:
    """A power of two, since ranges are made by halving."""
    reals = sum(variable.is_real for variable in table.variables)
    wanted = min(CELLS_PER_ROOT_ROW * table.rows**0.5, MAX_REAL_CELLS / max(1, reals))
    return 2 ** int(np.clip(np.log2(wanted), 1, MAX_HALVINGS))


def _widths(table: Table, cells: Cells, vtree: Vtree, order: list[int]) -> list[int]:
    """The numbers of states that validation chooses from, in rising order."""
    count = len(order)
    # A divergence meets every pair of states at every cell. The first variable is read in one state.
    later_cells = sum(cells.sizes[variable] for variable in order[1:] or order)
    affordable = min((PAIR_BUDGET / later_cells) ** 0.5, table.rows / ROWS_PER_STATE)
    if any(left >= count for left, _ in vtree):
        # A subtree on the left must list its exits as well as its entries. That makes states³ edges in each model.
        affordable = min(affordable, (4 * PAIR_BUDGET / count) ** (1 / 6))
    most = max(2, int(affordable))
    return sorted({1, *(max(2, most // divisor) for divisor in WIDTH_DIVISORS)})
