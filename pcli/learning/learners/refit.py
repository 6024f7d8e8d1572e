"""The learner behind `--init`: it keeps a circuit's structure, and refits its weights and leaves."""

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.inference.normal_form import locally_normalized
from pcli.learning.data.table import Table
from pcli.learning.learners.bounds import confined
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.schedules import TRAINING_OPTIONS, schedule_for
from pcli.learning.settings import Settings
from pcli.learning.training.column_flows import ColumnFlows
from pcli.learning.training.run import Stage
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import listing
from pcli.queries.sampling import require_mixture
from pcli.runtime.errors import BadInput


class Refit(Learner):
    name = "--init"
    options = TRAINING_OPTIONS | {"init"}
    leaves = ()

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        assert settings.init is not None
        self.model = settings.init
        require_mixture(self.model, "learn --init")
        if settings.optimizer == "adam" and self.model.leaves.has_joint:
            raise BadInput(f"{self.model.source} has joint leaves, which only --optimizer em fits.")

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.init is not None

    def adapted(self, table: Table) -> Table:
        """Spreading a rounded cell could carry it out of a bounded support."""
        reals = self.model.leaves.batch(RealLeaves)
        variables = np.arange(len(table.variables))
        open_below = np.isin(variables, reals.variable[reals.low == -np.inf])
        open_above = np.isin(variables, reals.variable[reals.high == np.inf])
        return table.without_jitter(~(open_below & open_above))

    def start(self, table: Table) -> Circuit:
        model = self.model
        for old, new in zip(model.variables, table.variables):
            if old != new:
                added = new.states[len(old.states) :]
                raise BadInput(
                    f"column {old.name!r} has the states {listing(added)}, which {model.source} lacks. "
                    "--init keeps a model's states; --like can add to them."
                )
        reals = ColumnFlows.of(model.leaves).taken_off(model.leaves).batch(RealLeaves)
        fixed = np.count_nonzero(~reals.densities().found & (reals.names() != "uniform"))
        if fixed:
            self.tell(
                f"{fixed:,} real leaves of {model.source} are not Gaussians, flows or uniform, and keep their shape"
            )
        return locally_normalized(model)

    def stages(self, table: Table) -> list[Stage]:
        return [Stage("the weights and leaves", schedule_for(self.settings, table.rows))]

    def finished(self, circuit: Circuit, table: Table) -> Circuit:
        return confined(circuit)
