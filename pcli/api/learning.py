"""The functions that learn from tables. Paths and frames are read here."""

from collections.abc import Callable
from typing import Any

from pcli.analysis import compare as comparing
from pcli.api.arguments import (
    CircuitLike,
    Names,
    WrongType,
    as_circuit,
    as_data,
    as_flag,
    as_list,
    as_number,
    as_path,
    as_seed,
    as_table_options,
    as_text,
    as_whole,
    optional,
)
from pcli.backends.registry import find_device
from pcli.circuit.circuit import Circuit
from pcli.io.streams import Path
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data, TableOptions
from pcli.learning import learn as learning
from pcli.learning.data.spool import spooled
from pcli.learning.data.table import Table
from pcli.learning.learners.registry import learner_for
from pcli.learning.settings import Leaf, Optimizer, Settings, Structure
from pcli.learning.training.restarts import Saving
from pcli.learning.training.run import Run, log_epochs
from pcli.learning.training.trainer import Trainer
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import single_threaded_blas

__all__ = ["compare", "learn"]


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
    device: str = "cpu",
    watch: Callable[[Trainer], None] = log_epochs,
) -> Circuit:
    """A normalised circuit for one table, or for several as one: paths, data frames, mappings or arrays.

    The options are those of `pcli learn`, and None leaves one to the learner. `watch(trainer)` is called after every
    batch: `trainer.progress` has the `epoch`, the `batch` and the validation `curve`, and `trainer.batches` make an
    epoch. The same rows, options and seed give the same circuit, whatever the threads.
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
    )
    learner = learner_for(settings)
    seed = as_seed(seed)
    if not callable(watch):
        raise WrongType.of(watch, "watch", "a function of the trainer")
    run = Run(find_device(as_text(device, "device")), watch)
    saving = None
    if checkpoint is not None:
        interval = as_number(checkpoint_every, "checkpoint_every")
        saving = Saving(as_path(checkpoint, "checkpoint"), as_flag(resume, "resume"), interval)
    model = settings.init if settings.like is None else settings.like
    surveyor = _surveyor(table, real, categorical, ignore, model)
    groups = [[as_data(one) for one in (data, *more)]]
    if valid is not None:
        groups.append([as_data(valid, "valid")])
    with single_threaded_blas(), spooled(surveyor, groups, seed) as (rows, *valid_rows):
        return learning.learn(learner, Table.of(rows, seed, *valid_rows), run, saving)


def compare(
    a: Data,
    b: Data,
    seed: int = 0,
    real: Names = (),
    categorical: Names = (),
    ignore: Names = (),
    table: TableOptions | None = None,
) -> dict[str, Any]:
    """Learn a deterministic model of each table on one vtree, and report, in nats:

    `kld` and `reverse_kld`; `noise` and `reverse_noise`, the KLD between the two halves of each table; `columns`, the
    KLD of each marginal; `only_in_a` and `only_in_b`, the states that one table lacks; and the verdict `differs` with
    its `p_value`.
    """
    seed = as_seed(seed)
    surveyor = _surveyor(table, real, categorical, ignore)
    groups = [[as_data(a, "a")], [as_data(b, "b")]]
    with single_threaded_blas(), spooled(surveyor, groups, seed) as (of_a, of_b):
        return comparing.compare(of_a, of_b, seed)


def _as_rate(value: object, name: str) -> float:
    """A whole number stays one, since a checkpoint knows its run by how the options are spelt."""
    return value if isinstance(value, int) else as_number(value, name)


def _as_columns(value: object, name: str) -> list[str]:
    """The surveyor refuses an item that is no name, and says what an array's columns are called."""
    return [value] if isinstance(value, str) else as_list(value, name, "a name or a list of names")


def _surveyor(
    table: TableOptions | None, real: Names, categorical: Names, ignore: Names, model: Circuit | None = None
) -> Surveyor:
    """Finds the variables of the tables that it reads, or takes those of a model."""
    real = _as_columns(real, "real")
    categorical = _as_columns(categorical, "categorical")
    ignore = _as_columns(ignore, "ignore")
    if model is not None and (real or categorical or set(ignore) & set(model.names)):
        raise BadInput("with --like or --init, the model decides which columns are used and of what kind they are.")
    return Surveyor(as_table_options(table), real, categorical, ignore, None if model is None else model.variables)
