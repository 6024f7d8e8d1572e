"""Picks the learner that the settings ask for."""

from pcli.learning.learners.chow_liu import ChowLiuTree
from pcli.learning.learners.decision_diagram import DecisionDiagram
from pcli.learning.learners.einsum import EinsumNetwork
from pcli.learning.learners.hidden_tree import HiddenTree
from pcli.learning.learners.joint_tree import JointTree
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.refit import Refit
from pcli.learning.learners.target.learner import TargetLearner
from pcli.learning.settings import Settings
from pcli.runtime.errors import BadInput

# The first that is asked for wins, and then refuses the options that ask for another.
LEARNERS: tuple[type[Learner], ...] = (
    TargetLearner,
    Refit,
    ChowLiuTree,
    DecisionDiagram,
    EinsumNetwork,
    JointTree,
    HiddenTree,
)


def _asked_for(settings: Settings) -> type[Learner]:
    return next(learner for learner in LEARNERS if learner.is_asked_for(settings))


def conflict(settings: Settings) -> str | None:
    """Why these options cannot go together, if they cannot."""
    return _asked_for(settings).conflict(settings)


def learner_for(settings: Settings) -> Learner:
    """Raises BadInput if the options do not go together."""
    reason = conflict(settings)
    if reason:
        raise BadInput(reason)
    return _asked_for(settings)(settings)
