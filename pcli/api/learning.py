"""The functions that learn from tables. Paths and frames are read here."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pcli.api.arguments import (
    CircuitLike,
    Names,
    WrongType,
    as_absent,
    as_circuit,
    as_data,
    as_device,
    as_flag,
    as_names,
    as_number,
    as_path,
    as_seed,
    as_text,
    as_whole,
    optional,
)
from pcli.api.columns import End, as_column_options, surveyor_for
from pcli.backends.registry import find_device
from pcli.circuit.circuit import Circuit
from pcli.io.streams import Path
from pcli.io.tables import Absent, Data, TableOptions
from pcli.learning import learn as learning
from pcli.learning.data.options import Unknown
from pcli.learning.data.preparation import prepared_table
from pcli.learning.data.spool import spooled
from pcli.learning.data.table import Table
from pcli.learning.learners.registry import learner_for
from pcli.learning.settings import Leaf, Optimizer, Settings, Structure
from pcli.learning.training.restarts import Saving
from pcli.learning.training.run import Run, log_epochs
from pcli.learning.training.trainer import Trainer
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.parallel import single_threaded_blas

__all__ = ["learn"]


def learn(
    data: Data,
    *more: Data,
    structure: Structure | None = None,
    deterministic: bool = False,
    units: int | None = None,
    replicas: int | None = None,
    leaf: Leaf | None = None,
    bins: int | None = None,
    like: CircuitLike | None = None,
    init: CircuitLike | None = None,
    valid: Data = None,
    epochs: int | None = None,
    optimizer: Optimizer | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    seed: int | None = 0,
    real: Names = (),
    categorical: Names = (),
    ignore: Names = (),
    table: TableOptions | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    checkpoint_every: float = 60.0,
    device: str | None = None,
    watch: Callable[[Trainer], None] = log_epochs,
    step: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[End, End]] | None = None,
    continuous: bool = False,
    dates: Names = (),
    gaps: bool = False,
    unknown: Unknown = "error",
    target: str | None = None,
    absent: Absent = "error",
) -> Circuit:
    """A normalised circuit for one table, or for several as one: paths, data frames, mappings or arrays.

    The options are those of `pcli learn`, and None leaves one to the learner. `watch(trainer)` is called after every
    batch: `trainer.progress` has the `epoch`, the `batch` and the validation `curve`, and `trainer.batches` make an
    epoch. The same rows, options and seed give the same circuit, whatever the threads.

    Without a `device`, a long run takes "numba" if that is installed, and a short one "cpu". They round differently.

    `target="price"` spends the model on predicting that column.

    `step={"price": 0.05}` and `bounds={"age": (18, None)}` overrule the domains that are found. None is an open end,
    and a date is ISO text or a date object.
    """
    settings = Settings(
        structure=structure,
        deterministic=as_flag(deterministic, "deterministic"),
        units=optional(as_whole, units, "units", least=1),
        replicas=optional(as_whole, replicas, "replicas", least=1),
        leaf=leaf,
        bins=optional(as_whole, bins, "bins", least=1),
        optimizer=optimizer,
        learning_rate=optional(_as_rate, learning_rate, "learning_rate"),
        batch_size=optional(as_whole, batch_size, "batch_size", least=1),
        epochs=optional(as_whole, epochs, "epochs"),
        like=optional(as_circuit, like, "like"),
        init=optional(as_circuit, init, "init"),
        target=optional(as_text, target, "target"),
    )
    learner = learner_for(settings)
    columns = as_column_options(step, bounds, continuous, dates, gaps, unknown)
    seed = as_seed(seed)
    if not callable(watch):
        raise WrongType.of(watch, "watch", "a function of the trainer")
    run = Run(None if device is None else find_device(as_device(device)), watch)
    saving = None
    if checkpoint is not None:
        interval = as_number(checkpoint_every, "checkpoint_every")
        saving = Saving(as_path(checkpoint, "checkpoint"), as_flag(resume, "resume"), interval)
    model = settings.init if settings.like is None else settings.like
    if columns.unknown == "missing" and model is None and valid is None:
        note("--unknown changes nothing here: no label is unknown without --init, --like or --valid")
    surveyor = surveyor_for(table, real, categorical, ignore, columns, model, as_absent(absent))
    if target is not None and target in as_names(ignore, "ignore"):
        raise BadInput(f"the target {target} is also ignored. Take it out of --ignore.")
    groups = [[as_data(one) for one in (data, *more)]]
    if valid is not None:
        groups.append([as_data(valid, "valid")])
    with single_threaded_blas(), spooled(surveyor, groups, seed) as (rows, *others):
        valid_rows = others[0] if others else None
        if saving is not None and saving.resumes_first_release():
            as_read = replace(Table.of(rows, seed, valid_rows), options=columns.typed())
            return learning.learn(learner_for(replace(settings, first_release=True)), as_read, run, saving)
        prepared = prepared_table(rows, valid_rows, seed, columns, settings)
        if settings.init is not None:
            learner = learner_for(replace(settings, init=_with_domains_of(prepared.variables, settings.init)))
        return learning.learn(learner, prepared, run, saving)


def _with_domains_of(variables: Variables, model: Circuit) -> Circuit:
    """The same function, whose variables have the domains of these."""
    widened = tuple(old._replace(domain=new.domain) for old, new in zip(model.variables, variables))
    return model if widened == model.variables else replace(model, variables=widened)


def _as_rate(value: object, name: str) -> float:
    """A whole number stays one, since a checkpoint knows its run by how the options are spelt."""
    return value if isinstance(value, int) else as_number(value, name)
