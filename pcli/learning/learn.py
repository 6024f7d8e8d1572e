"""Runs a learner on a table: says how it goes, keeps a checkpoint, and records how the model was made."""

import hashlib
from dataclasses import replace

import numpy as np

from pcli.circuit.circuit import YES, Circuit
from pcli.inference.evaluation import outputs
from pcli.io.circuits import to_bytes
from pcli.learning.data.table import Table
from pcli.learning.learners.learner import Learner
from pcli.learning.settings import Settings, flag
from pcli.learning.training.restarts import RECIPE, Checkpoint, Saving
from pcli.learning.training.run import Run
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import note
from pcli.runtime.version import __version__

DIGEST_DIGITS = 16  # 64 bits tell models apart, and keep the line of options short


def learn(learner: Learner, table: Table, run: Run, saving: Saving | None = None) -> Circuit:
    """The learner's model of the table, with its provenance."""
    validating = "the same rows, too few to hold any out" if table.validates_on_training else f"{len(table.valid):,}"
    note(f"learning from {table.rows:,} rows, and validating on {validating}")
    provenance = _provenance(learner.settings, table)
    if saving is not None:
        run.keep(Checkpoint(saving, provenance if learner.settings.first_release else provenance | RECIPE))
    circuit = learner.fit(table, run)
    _report(run.judged or circuit, table)
    if run.progress.curve:
        provenance["curve"] = ",".join(f"{score:.6g}" for score in run.progress.curve)
    known = circuit.known | {"non_negative": YES}
    return replace(circuit, source="the model", labels=None, known=known, provenance=provenance)


def _provenance(settings: Settings, table: Table) -> dict[str, str]:
    """What decides the result, and nothing else: no path, time, thread or worker."""
    options = []
    models = []
    for name, value in sorted(settings.given().items()):
        if isinstance(value, Circuit):
            digest = hashlib.sha256(to_bytes(value)).hexdigest()
            models.append(f"{flag(name)} sha256:{digest[:DIGEST_DIGITS]}")
        elif value is True:
            options.append(flag(name))
        else:
            options.append(f"{flag(name)} {value}")
    return {
        "version": f"pcli {__version__}",
        "options": " ".join(["learn", *options, *table.options, *models]),
        "seed": str(table.seed),
        "data": f"sha256:{table.digest}",
    }


def _report(circuit: Circuit, table: Table) -> None:
    logs = outputs(circuit, table.valid).log
    finite = logs[np.isfinite(logs)]
    possible = len(finite)
    if not possible:
        raise NotTractable(
            "every validation row has probability 0 under this structure, so it cannot be fitted to the table."
        )
    impossible = len(table.valid) - possible
    if impossible:
        note(f"{impossible:,} validation rows have probability 0 under this structure; no such row is fitted or scored")
    note(f"validation log-likelihood: {finite.mean():.4f} per row")
