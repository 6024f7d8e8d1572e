"""What every learner is: a table in, a normalised circuit out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import Vtree
from pcli.inference.vtrees import vtree_of
from pcli.learning.data.dependence import information_of
from pcli.learning.data.table import Table
from pcli.learning.learners.best_tree import best_tree, without_own_markers
from pcli.learning.learners.likeness import least_cost, notable_cost
from pcli.learning.settings import Leaf, Settings, flag
from pcli.learning.training.run import Run, Stage
from pcli.leaves.variables import Variables
from pcli.runtime.errors import OverLimit
from pcli.runtime.notes import note, silenced


class Learner(ABC):
    """A learner gives the circuit to start from, and the stages that train it. It keeps nothing of a table."""

    name: ClassVar[str]  # the option that asks for it, as it is typed
    options: ClassVar[frozenset[str]]  # the settings that it takes
    leaves: ClassVar[tuple[Leaf, ...]]  # the values of `leaf` that it takes

    def __init__(self, settings: Settings, vtree: Vtree | None = None, tell: Callable[[str], None] = note) -> None:
        """Without a `vtree` or a model to be like, the learner chooses one. `tell` hears what it has decided."""
        self.settings = settings
        self.vtree = vtree if settings.like is None else vtree_of(settings.like, "learn --like")
        self.tell = tell

    @staticmethod
    @abstractmethod
    def is_asked_for(settings: Settings) -> bool: ...

    @classmethod
    def conflict(cls, settings: Settings) -> str | None:
        """Why this learner cannot take the settings, if it cannot. An option is never ignored in silence."""
        refused = set(settings.given()) - cls.options
        if settings.leaf is not None and settings.leaf not in cls.leaves:
            refused.add("leaf")
        if refused:
            return f"{flag(min(refused))} does not go with {cls.name}."
        if settings.bins is not None and settings.leaf not in (None, "flow", "spline"):
            return f"--bins does not go with --leaf {settings.leaf}."
        return None

    def adapted(self, table: Table) -> Table:
        """The table that `start` and `stages` see, derived from the given one."""
        return table

    @abstractmethod
    def start(self, table: Table) -> Circuit:
        """The locally normalised circuit that training starts from."""

    @abstractmethod
    def stages(self, table: Table) -> list[Stage]:
        """The runs of the trainer, in order. Without any, the starting circuit is the model."""

    def finished(self, circuit: Circuit, table: Table) -> Circuit:
        """The model, from the circuit that the last stage has left."""
        return circuit

    def fit(self, table: Table, run: Run | None = None) -> Circuit:
        """The model of a table. A run serves one fit, and afterwards holds its progress."""
        run = run or Run()
        model = self.trained(table, run)
        if self.settings.like is not None and not table.validates_on_training:
            with suppress(OverLimit):  # a note is no reason to lose the model
                self._tell_cost_of_like(run.judged or model, table)
        return model

    def trained(self, table: Table, run: Run) -> Circuit:
        """`fit`, without a judgement of the vtree."""
        table = self.adapted(table)
        return self.finished(run.train(table, self.start, self.stages(table)), table)

    def rival(self, information: Array, variables: Variables) -> "Learner | None":
        """A quick learner that chooses its own vtree, if (variables, variables) information says that it may do better."""
        return None

    def loses_information(self, information: Array, variables: Variables, own: Vtree) -> bool:
        """Whether the best tree on the given vtree has much less information than that on the learner's own."""
        assert self.vtree is not None
        information = without_own_markers(variables, information)
        lost = best_tree(own, information).information - best_tree(self.vtree, information).information
        return lost > least_cost(variables)

    def _tell_cost_of_like(self, model: Circuit, table: Table) -> None:
        """Mutual information only raises the suspicion. The figure is measured, on rows that neither model has seen."""
        rival = self.rival(information_of(table), table.variables)
        if rival is None:
            return
        with silenced():
            free = rival.fit(table)
        if (cost := notable_cost(model, free, table.valid)) is not None:
            self.tell(
                f"--like costs likelihood: without it, {rival.name} scores {cost:.2f} nats per row more on the "
                "validation rows. Learn without --like, and pass --restructure to the query instead"
            )
