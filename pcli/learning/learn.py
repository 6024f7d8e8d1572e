"""From tables to a normalised circuit."""

import hashlib
import math
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np

from pcli.backends.registry import find_device
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.vtree import Vtree
from pcli.inference.evaluation import outputs
from pcli.inference.normal_form import locally_normalized
from pcli.inference.vtrees import vtree_of
from pcli.io.circuits import to_bytes
from pcli.io.streams import Path
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data, TableOptions
from pcli.learning import vtrees
from pcli.learning.automaton import reading_order
from pcli.learning.cells import Cells
from pcli.learning.chow_liu import chow_liu
from pcli.learning.dataset import STRUCTURE, Dataset, generator, spooled
from pcli.learning.deterministic import deterministic_circuit
from pcli.learning.hidden import hidden_circuit
from pcli.learning.settings import Settings, hidden_tree_size, validate
from pcli.learning.training.distributed import engine_for
from pcli.learning.training.initial_splines import with_splines
from pcli.learning.training.network import Network
from pcli.learning.training.restarts import Checkpoint
from pcli.learning.training.trainer import Progress, Schedule, Trainer
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import listing
from pcli.queries.sampling import require_mixture
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.notes import note
from pcli.runtime.parallel import single_threaded_blas
from pcli.runtime.version import __version__

DEFAULT_EPOCHS, DEFAULT_BINS = 200, 8


class Stage(NamedTuple):
    """One run of the trainer, from what the stage before has left."""

    name: str
    schedule: Schedule
    prepare: Callable[[Circuit], Circuit] = lambda circuit: circuit
    em_gaussians: bool = True
    fit_reals: bool = True


def log_epochs(trainer: Trainer) -> None:
    if not trainer.progress.batch:
        note(f"epoch {trainer.progress.epoch}: validation log-likelihood {trainer.progress.curve[-1]:.4f}")


def learn(
    data: Data,
    *more: Data,
    valid: Data = None,
    like: Circuit | None = None,
    init: Circuit | None = None,
    real: Collection[str] = (),
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    table: TableOptions | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    checkpoint_every: float = 60.0,
    device: str = "cpu",
    watch: Callable[[Trainer], None] = log_epochs,
    **settings: Unpack[Settings],
) -> Circuit:
    """A normalised circuit for one table, or for several as one: paths, data frames, mappings or arrays.

    The options are those of `pcli learn`. `watch` is called after every batch. The same rows, options and seed
    give the same circuit, whatever the threads.
    """
    validate(settings, like is not None, init is not None)
    model, seed, where = like or init, settings.get("seed") or 0, find_device(device)
    if model and (real or categorical or set(ignore) & set(model.names)):
        raise BadInput("with --like or --init, the model decides which columns are used and of what kind they are.")
    vtree = vtree_of(like, "learn --like") if like else None
    if init:
        require_mixture(init, "learn --init")
    surveyor = Surveyor(table, real, categorical, ignore, model.variables if model else None)
    groups = [[data, *more]] + ([] if valid is None else [[valid]])
    with single_threaded_blas(), spooled(surveyor, groups, seed) as (variables, spools):
        rows = Dataset(variables, spools[0], surveyor.recode, spools[1] if spools[1:] else None, seed)
        held = "the same rows, too few to hold any out" if rows.validates_on_training else f"{len(rows.valid):,}"
        note(f"learning from {rows.rows:,} rows, and validating on {held}")
        provenance = _provenance(settings, rows, like=like, init=init)
        saved = None if checkpoint is None else Checkpoint(checkpoint, resume, checkpoint_every, provenance)
        stages = _stages(rows, settings, init)
        if saved and not stages:
            note("this model is learned without epochs, so no checkpoint is written")
        circuit, progress = (saved and saved.found) or (_start(rows, settings, vtree, init), Progress())
        engine = engine_for(rows)
        with saved.listening() if saved else nullcontext():
            for stage in stages[progress.stage :]:
                resumed = saved is not None and saved.found is not None
                network = Network(
                    circuit if resumed else stage.prepare(circuit),
                    rows.units,
                    stage.em_gaussians,
                    stage.fit_reals,
                    where,
                )
                circuit = _train(Trainer(network, engine, stage.schedule, progress), stage, saved, watch)
                progress.stage += 1
        _report(circuit, rows, progress)
    curve = {"curve": ",".join(f"{score:.6g}" for score in progress.curve)} if progress.curve else {}
    return replace(
        circuit,
        source="the model",
        labels=None,
        known=circuit.known | {"non_negative": YES},
        provenance=provenance | curve,
    )


def _train(trainer: Trainer, stage: Stage, saved: Checkpoint | None, watch: Callable[[Trainer], None]) -> Circuit:
    if saved and saved.found:
        saved.restore(trainer)
    else:
        trainer.begin()
    note(f"fitting {stage.name}")
    for _ in trainer:
        watch(trainer)
        if saved:
            saved.look(trainer)
    return trainer.best_circuit()


def _provenance(settings: Settings, data: Dataset, **models: Circuit | None) -> dict[str, str]:
    """What decides the result, and nothing else: no path, time, thread or worker."""
    given = {name: value for name, value in sorted(settings.items()) if value is not None and value is not False}
    words = [
        f"--{name.replace('_', '-')}" + f" {value}" * (value is not True)
        for name, value in given.items()
        if name != "seed"
    ]
    words += [
        f"--{name} sha256:{hashlib.sha256(to_bytes(model)).hexdigest()[:16]}" for name, model in models.items() if model
    ]
    options = " ".join(["learn", *words])
    return {
        "version": f"pcli {__version__}",
        "options": options,
        "seed": str(data.seed),
        "data": f"sha256:{data.digest}",
    }


def _start(data: Dataset, settings: Settings, vtree: Vtree | None, init: Circuit | None) -> Circuit:
    if init:
        return _refittable(init, data)
    rng, count, structure = generator(data.seed, STRUCTURE), len(data.variables), settings.get("structure")
    units, replicas = settings.get("units"), settings.get("replicas")
    if structure == "einsum":
        units, replicas = units or 10, replicas or (10 if vtree is None else 1)
        note(f"structure: an einsum network with --units {units} --replicas {replicas}")
        return hidden_circuit(
            data, [vtree or vtrees.random_vtree(count, rng) for _ in range(replicas)], units, True, rng
        )
    information = vtrees.mutual_information(data.variables, data.sample(50_000))
    if settings.get("deterministic") and structure is None:
        circuit, states = deterministic_circuit(
            data, vtree or vtrees.linear_vtree(reading_order(information)), units, rng
        )
        note(f"structure: a deterministic decision diagram with --units {states}")
        return circuit
    vtree = vtree or vtrees.tree_vtree(vtrees.chow_liu_tree(information))
    if structure == "chow-liu":
        note("structure: a Chow-Liu tree")
        return chow_liu(data, vtree, information, Cells(data, units or max(2, round(data.rows ** (1 / 3)))))
    units, replicas = hidden_tree_size(data, units, replicas)
    note(f"structure: a hidden Chow-Liu tree with --units {units} --replicas {replicas}, all on one vtree")
    return hidden_circuit(data, [vtree] * replicas, units, False, rng)


def _refittable(init: Circuit, data: Dataset) -> Circuit:
    for old, new in zip(init.variables, data.variables):
        if old != new:
            raise BadInput(
                f"column {old.name!r} has the states {listing(new.states[len(old.states) :])}, which {init.source} lacks. "
                "--init keeps a model's states; --like can add to them."
            )
    if fixed := int((~init.leaves.batch(RealLeaves).densities().found).sum()):
        note(f"{fixed:,} real leaves of {init.source} are neither Gaussians nor flows, and keep their shape")
    return locally_normalized(init)


def _stages(data: Dataset, settings: Settings, init: Circuit | None) -> list[Stage]:
    """Gaussian leaves come first, because EM fits them in a few epochs, and the flows then start from them."""
    adam, epochs = settings.get("optimizer") == "adam", settings.get("epochs")
    epochs, leaf = DEFAULT_EPOCHS if epochs is None else epochs, settings.get("leaf") or "flow"
    batch = settings.get("batch_size") or (200 if adam else int(np.clip(data.rows // 16, 32, 8192)))
    rate = settings.get("learning_rate") or (1e-3 if adam else 1e-2)
    schedule = (
        Schedule(batch, 0.0, rate, epochs, halvings=0, patience=5)
        if adam
        else Schedule(batch, min(1.0, max(0.25, 2 * batch / data.rows)), rate, epochs)
    )
    if init:
        # Spreading a rounded cell could carry it out of a bounded support.
        reals = init.leaves.batch(RealLeaves)
        for end, bound in ((reals.low, -math.inf), (reals.high, math.inf)):
            data.jitter[np.bincount(reals.variable[end == bound], minlength=len(data.jitter)) == 0] = 0
        return [Stage("the weights and leaves", schedule, em_gaussians=not adam)]
    if settings.get("structure") == "chow-liu":
        gaps = any(np.isnan(data.page(page)).any() for page in range(len(data.sizes)))
        return [Stage("the weights to the rows with gaps too", schedule, fit_reals=False)] * gaps
    if settings.get("deterministic"):
        return []
    if all(variable.states for variable in data.variables) or leaf == "gaussian":
        return [Stage("the weights and leaves", schedule, em_gaussians=not adam)]
    flows = Stage(f"the weights and {leaf} leaves", schedule, em_gaussians=False)
    if leaf == "flow":
        flows = flows._replace(prepare=lambda circuit: with_splines(circuit, settings.get("bins") or DEFAULT_BINS))
    if adam:
        return [flows]
    first = Stage("the weights and Gaussian leaves", schedule._replace(last_epoch=epochs // 2))
    return [first, flows._replace(schedule=schedule._replace(em_rate=schedule.em_rate / 8, halvings=3))]


def _report(circuit: Circuit, data: Dataset, progress: Progress) -> None:
    score, rows, kept = progress.best, progress.possible, f", from epoch {progress.best_epoch} of {progress.epoch}"
    if not progress.epoch:
        logs = outputs(circuit, data.valid).log
        rows, kept = int(np.isfinite(logs).sum()), ""
        score = logs[np.isfinite(logs)].sum() / max(1, rows)
    if not rows:
        raise NotTractable(
            "every validation row has probability 0 under this structure, so it cannot be fitted to the table."
        )
    if rows < len(data.valid):
        note(
            f"{len(data.valid) - rows:,} validation rows have probability 0 under this structure; no such row is fitted or scored"
        )
    note(f"validation log-likelihood: {score:.4f} per row{kept}")
