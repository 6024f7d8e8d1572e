"""How fast and how long a learner trains, where the settings are silent."""

import numpy as np

from pcli.learning.settings import Settings
from pcli.learning.training.trainer import Schedule

DEFAULT_EPOCHS = 200  # only a bound: validation is meant to stop a run sooner
PAPER_BATCH = 200  # the flow paper's
PAPER_RATE = 1e-3  # the flow paper's
ADAM_PATIENCE = 5  # Adam's rate is never halved, so it gets more epochs to show a gain
BATCHES = 16  # in an epoch of EM: more steps converge in fewer epochs, on noisier statistics
MIN_BATCH = 32  # below this, updating the parameters outweighs the pass over the rows
MAX_BATCH = 8192  # the rows of the smallest page
MIN_EM_RATE = 0.25  # the running statistics remember about four batches at first
SPLINE_RATE = 1e-2  # of Adam beside EM, whose epochs have few steps and whose rates halve

# The settings that `schedule_for` reads.
TRAINING_OPTIONS = frozenset({"optimizer", "learning_rate", "batch_size", "epochs"})


def schedule_for(settings: Settings, rows: int) -> Schedule:
    """For a table with this many training rows."""
    epochs = DEFAULT_EPOCHS if settings.epochs is None else settings.epochs
    if settings.optimizer == "adam":
        return Schedule(
            batch_size=settings.batch_size or PAPER_BATCH,
            em_rate=0.0,
            learning_rate=settings.learning_rate or PAPER_RATE,
            last_epoch=epochs,
            halvings=0,
            patience=ADAM_PATIENCE,
        )
    batch_size = settings.batch_size or int(np.clip(rows // BATCHES, MIN_BATCH, MAX_BATCH))
    return Schedule(
        batch_size=batch_size,
        em_rate=min(1.0, max(MIN_EM_RATE, 2 * batch_size / rows)),  # a batch of half the table needs no memory
        learning_rate=settings.learning_rate or SPLINE_RATE,
        last_epoch=epochs,
    )
