"""Commands that learn from tables."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

import click

import pcli
from pcli.cli.columns import column_options, require_sound_domains
from pcli.cli.commands import command
from pcli.cli.options import (
    circuit_output,
    cluster_options,
    device_option,
    seed_option,
    table_options,
)
from pcli.cli.rows import absent_option
from pcli.cli.values import CIRCUIT, TABLE
from pcli.learning.data.options import Unknown
from pcli.learning.learners.registry import conflict
from pcli.learning.settings import LEAVES, OPTIMIZERS, STRUCTURES, Settings
from pcli.learning.training.run import log_epochs
from pcli.learning.training.trainer import Trainer

POSITIVE = click.IntRange(min=1)  # for counts of things


@command("learn")
@click.argument("tables", metavar="DATA…", type=TABLE, nargs=-1, required=True)
@click.option("--structure", type=click.Choice(STRUCTURES), help="[default: hclt, of a size that suits the table]")
@click.option("--deterministic", is_flag=True, help="Learn a model on which every query is exact.")
@click.option("--target", metavar="V", help="Spend the model on predicting this column.")
@click.option("--units", type=POSITIVE, metavar="K", help="Sums and leaves per region, or states per variable.")
@click.option("--replicas", type=POSITIVE, metavar="R", help="How many trees to mix.")
@click.option(
    "--leaf",
    type=click.Choice(LEAVES),
    help="The leaves on real columns: Gaussians behind one flow for each column, a spline for each leaf, "
    "plain Gaussians, or joint leaves over several columns.  [default: flow]",
)
@click.option(
    "--bins",
    type=click.IntRange(1, 100),
    metavar="K",
    help="Of each leaf's own spline; implies --leaf spline.  [default: 8]",
)
@click.option(
    "--like",
    type=CIRCUIT,
    metavar="MODEL",
    help="Use this model's variables and vtree, so that the two are compatible.",
)
@click.option("--init", type=CIRCUIT, metavar="MODEL", help="Refit this model's weights and leaves.")
@click.option("--valid", type=TABLE, metavar="FILE", help="Rows for early stopping.  [default: a tenth of DATA]")
@click.option(
    "--epochs", type=click.IntRange(min=0), metavar="N", help="At most N passes over the rows.  [default: 200]"
)
@click.option("--optimizer", type=click.Choice(OPTIMIZERS), help="em leaves only the splines to Adam.  [default: em]")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), metavar="RATE", help="Adam's.")
@click.option("--batch-size", type=POSITIVE, metavar="N", help="Rows in a step.")
@seed_option
@column_options
@click.option("--gaps", is_flag=True, help="Also learn where cells are missing.")
@click.option(
    "--unknown",
    type=click.Choice(get_args(Unknown)),
    default="error",
    help="missing takes a label as a gap if the given model lacks it, or if only --valid has it.",
)
@absent_option
@table_options
@click.option("--checkpoint", type=click.Path(), help="Save the run here as it goes, and on SIGTERM or SIGUSR1.")
@click.option("--checkpoint-every", type=click.FloatRange(min=0), default=60.0, metavar="SECONDS", show_default=True)
@click.option("--resume", is_flag=True, help="Go on from the checkpoint, if it exists.")
@device_option
@cluster_options
@circuit_output
def learn(tables: tuple[str, ...], **options: Any) -> pcli.Circuit:
    """Learn a density model from one or more tables.

    Example: pcli learn january.csv -o model.h5
    """
    if options["resume"] and not options["checkpoint"]:
        raise click.UsageError("--resume needs --checkpoint FILE.")
    reason = conflict(Settings.among(options))
    if reason:
        raise click.UsageError(reason)
    require_sound_domains(options)
    with watching() as watch:
        return pcli.learn(*tables, watch=watch, **options)


@contextmanager
def watching() -> Iterator[Callable[[Trainer], None]]:
    """A progress bar on a terminal, and plain lines in a log."""
    if not (sys.stderr.isatty() and logging.getLogger("pcli").isEnabledFor(logging.INFO)):
        yield log_epochs
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[score]}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("preparing", total=None, score="")

        def watch(trainer: Trainer) -> None:
            at = trainer.progress
            score = f"validation {at.curve[-1]:.4f}, best {at.best:.4f}" if at.curve else ""
            bar.update(
                task, description=f"epoch {at.epoch + 1}", total=trainer.batches, completed=at.batch, score=score
            )

        yield watch
