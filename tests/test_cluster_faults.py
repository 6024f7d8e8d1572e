"""Clusters that lose their workers, their scheduler or everything. They run on loopback, in this process's threads."""

import logging
import signal
from contextlib import contextmanager
from itertools import count

import pytest

import pcli
from pcli.io import checkpoints
from pcli.io.circuits import to_bytes
from pcli.learning.training import distributed as training
from pcli.learning.training.run import Run
from pcli.runtime import crew
from test_learning import weather

distributed = pytest.importorskip("distributed")

TABLE = weather(200)[0]
OPTIONS = {"units": 2, "epochs": 2, "batch_size": 90}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(crew, "REPLACEMENT_SECONDS", 0.2)
    monkeypatch.setattr(crew, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(training, "POLL_SECONDS", 0.05)


@contextmanager
def joined(workers):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=workers, processes=False, silence_logs=logging.CRITICAL, **options) as local,
        pcli.cluster(scheduler=local.scheduler_address),
    ):
        yield local


def lose_workers(local):
    for worker in list(local.workers.values()):
        local.sync(worker.close)


def end_job(local):
    signal.raise_signal(signal.SIGTERM)
    local.close()


@pytest.fixture(scope="module")
def undisturbed():
    with joined(2):
        return to_bytes(pcli.learn(TABLE, **OPTIONS))


# The passes are a validation, and then two batches and a validation for each epoch.
@pytest.mark.parametrize(
    ("at", "fault", "error", "message", "saved"),
    [
        (2, end_job, SystemExit, "143", (0, 1)),
        (3, end_job, SystemExit, "143", (0, 2)),
        (5, lose_workers, pcli.BadInput, "lost its last worker", (1, 1)),
        (5, distributed.LocalCluster.close, pcli.BadInput, "scheduler was lost|last worker", (1, 1)),
    ],
)
def test_a_run_is_saved_when_its_cluster_ends(tmp_path, monkeypatch, undisturbed, at, fault, error, message, saved):
    saving = {"checkpoint": tmp_path / "run.ckpt", "resume": True}
    passes = count()
    sound_pass = training.ClusterEngine._pass

    def disturbed_pass(*arguments):
        if next(passes) == at:
            fault(local)
        return sound_pass(*arguments)

    monkeypatch.setattr(training.ClusterEngine, "_pass", disturbed_pass)
    with pytest.raises(error, match=message), joined(2) as local:
        pcli.learn(TABLE, **saving, **OPTIONS)
    progress = checkpoints.read(saving["checkpoint"])[0]["progress"]
    assert (progress["epoch"], progress["batch"]) == saved

    # As in a batch job, the second worker comes late.
    monkeypatch.setattr(crew, "REPLACEMENT_SECONDS", 60)
    monkeypatch.setattr(crew, "note", lambda waiting: local.scale(2))
    with joined(1) as local:
        assert to_bytes(pcli.learn(TABLE, **saving, **OPTIONS)) == undisturbed


def test_a_query_does_not_wait_for_ever_without_workers(sample):
    with pytest.raises(pcli.BadInput, match="lost its last worker"), joined(1) as local:
        lose_workers(local)
        pcli.matrix("kld", [sample("summer")])


@pytest.mark.parametrize(
    ("answers", "complaint"),
    [
        (["0.0.1"], "has pcli 0.0.1"),
        ([ModuleNotFoundError("No module named 'pcli'")], "cannot load pcli"),
        ([pcli.__version__, "another digest"], "has another build"),
    ],
)
def test_a_late_worker_with_another_pcli_is_noticed(sample, monkeypatch, answers, complaint):
    remaining = iter(answers)
    with pytest.raises(pcli.BadInput, match=f"worker at tcp://127.0.0.1:.* {complaint}"), joined(1) as local:
        monkeypatch.setattr(distributed.Client, "run", lambda *_, workers, **__: {workers[0]: next(remaining)})
        local.scale(2)
        local.wait_for_workers(2)
        pcli.matrix("kld", [sample("summer")])


def test_a_stop_after_the_first_model_loses_none_of_its_epochs(tmp_path, monkeypatch):
    saving = {"checkpoint": tmp_path / "run.ckpt", "resume": True}
    whole = pcli.learn(TABLE)

    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "with_held_out_rows", stop)
        pcli.learn(TABLE, **saving)
    resumed = pcli.learn(TABLE, watch=lambda trainer: pytest.fail("a batch was done again"), **saving)
    assert to_bytes(resumed) == to_bytes(whole)


def test_a_checkpoint_is_tried_before_the_table_is_read(tmp_path):
    with pytest.raises(pcli.BadInput, match=r"run\.ckpt: cannot be written"):
        pcli.learn(tmp_path / "absent.csv", checkpoint=tmp_path / "absent" / "run.ckpt")
