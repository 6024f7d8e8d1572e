"""The deterministic learner: a decision diagram that reads the variables in order.

After each variable the rows are in one of a few states, which is all that the model remembers of them. A state
splits the next variable into ranges, and ranges whose rows have a similar future lead to the same next state.
Where rows are few, a mixture says what to expect of a state and of a future.
Since a row has one path, the circuit is deterministic; since no range is left empty, its support is full.
"""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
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
from pcli.leaves.variables import Variables

PAIR_BUDGET = 2e7  # the most pairs of edges that a divergence between two models walks; few pairs of states ever meet
SUBTREE_BUDGET = 8e6  # the same on a vtree that is no chain, where most do
LABEL_BUDGET = 2e7  # the most entries in its products of leaves on many labels: about 1 GB
CELLS_PER_ROOT_ROW = 4  # finer cells follow a sharper dependence, and hold fewer rows each
MAX_REAL_CELLS = 1536  # over all real variables, which leaves some of the budget for states
MAX_CELLS = 512  # of one real variable: its kernels cost the square of this
MAX_STATES = 256  # merging them costs the square of this, and more gain little
MAX_RANGES = MAX_STATES * MAX_CELLS  # of a level, each with its future in memory
ROWS_PER_STATE = 10  # a state with fewer could tell little from the marginal
WIDTH_DIVISORS = (16, 4, 1)  # of the most states, for the widths to try; narrow ones cost little


class DecisionDiagram(Learner):
    name = "--deterministic"
    options = frozenset({"deterministic", "units", "leaf", "epochs", "like"})
    leaves = ("flow",)

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return bool(settings.deterministic)

    def start(self, table: Table) -> Circuit:
        vtree = self.vtree or chain_vtree(table.variables, information_of(table))
        cells = Cells.of(table.variables, table.page(0), cells_per_real(table.variables, table.rows))
        circuit, states = learn_diagram(table, cells, vtree, self.settings.units)
        self.tell(f"structure: a deterministic decision diagram with --units {states}")
        return circuit

    def stages(self, table: Table) -> list[Stage]:
        return []

    def rival(self, information: Array, variables: Variables) -> Learner | None:
        """A vtree that is no chain affords few states, whatever tree it holds."""
        is_chain = all(min(children) < len(variables) for children in self.vtree or [])
        if is_chain and not self.loses_information(information, variables, chain_vtree(variables, information)):
            return None
        return DecisionDiagram(replace(self.settings, like=None))


def cells_per_real(variables: Variables, rows: int) -> int:
    reals = sum(variable.is_real for variable in variables)
    return max(2, int(min(CELLS_PER_ROOT_ROW * rows**0.5, MAX_REAL_CELLS / max(1, reals), MAX_CELLS)))


def learn_diagram(table: Table, cells: Cells, vtree: Vtree, width: int | None = None) -> tuple[Circuit, int]:
    """The circuit, and the most states that it has at a level. Without a `width`, validation chooses one."""
    vtree = layout.larger_side_last(vtree, table.variables)
    order = layout.left_to_right(vtree)
    grower = Grower(table, cells, order, generator(table.seed, Purpose.STRUCTURE))
    if width:
        levels = grower.best_levels([width])
    else:
        levels = grower.best_levels(_widths(table, cells, vtree, order), _narrows(cells, order))
    if not grower.saw_every_cell:
        levels = recounted(levels, table, cells)
    return layout.as_circuit(levels, cells, vtree), max(level.states for level in levels)


def _narrows(cells: Cells, order: list[int]) -> dict[int, int]:
    """The most states after the steps next to a variable with many labels.

    Such a variable has a leaf for each state and next state, and a divergence multiplies pairs of those label by label.
    """
    narrows: dict[int, int] = {}
    for step, variable in enumerate(order):
        if cells.has_many_labels(variable):
            leaves = (LABEL_BUDGET / cells.sizes[variable]) ** 0.5
            sides = [side for side in (step - 1, step) if 0 <= side < len(order) - 1]
            for side in sides:
                most = max(2, int(leaves ** (1 / len(sides))))
                narrows[side] = min(most, narrows.get(side, most))
    return narrows


def _widths(table: Table, cells: Cells, vtree: Vtree, order: list[int]) -> list[int]:
    """The numbers of states that validation chooses from, in rising order."""
    count = len(order)
    sizes = np.array(cells.sizes)[order]
    # A divergence may meet every pair of states at every cell. One cell leads to one pair, so the second level has few.
    by_pairs = (PAIR_BUDGET / max(1, sizes[2:].sum())) ** 0.5
    affordable = min(by_pairs, MAX_RANGES / sizes[1:].max(initial=1), table.rows / ROWS_PER_STATE, MAX_STATES)
    if any(left >= count for left, _ in vtree):
        # A subtree on the left must list its exits as well as its entries. That makes states³ edges in each model.
        affordable = min(affordable, (SUBTREE_BUDGET / count) ** (1 / 6))
    most = max(2, int(affordable))
    return sorted({1, *(max(2, most // divisor) for divisor in WIDTH_DIVISORS)})
