"""Restarts, clusters on loopback, matrices and shared machines."""

import csv
import logging
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from pcli.io.circuits import to_bytes
from pcli.runtime import resources
from pcli.runtime.clusters import active_client
from test_learning import weather

OPTIONS = {"units": 6, "epochs": 4}
LEARN = "pcli learn january.csv --units 8 --epochs 30 --optimizer adam --batch-size 8"


class Stop(Exception):
    pass


@pytest.mark.parametrize("stop_at", [17, 25, 32, 33, 50])
def test_a_run_resumes_to_the_same_bytes_from_any_batch(tmp_path, stop_at):
    table, looks = weather(1000, gaps=0.1)[0], iter(range(1000))

    def watch(trainer):
        if next(looks) == stop_at:
            raise Stop

    saving = {"checkpoint": tmp_path / "run.ckpt", "checkpoint_every": 0, "resume": True}
    with pytest.raises(Stop):
        pcli.learn(table, watch=watch, **saving, **OPTIONS)
    with pytest.raises(pcli.BadInput, match=r"run\.ckpt.*options"):
        pcli.learn(table, **saving, **OPTIONS, bins=4)
    with pytest.raises(pcli.BadInput, match=r"run\.ckpt.*data"):
        pcli.learn(weather(1000)[0], **saving, **OPTIONS)
    assert to_bytes(pcli.learn(table, **saving | {"checkpoint_every": 60}, **OPTIONS)) == to_bytes(
        pcli.learn(table, **OPTIONS)
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_a_killed_job_is_requeued_unchanged(sh, number):
    # Saving after every batch, SIGKILL most likely lands in the middle of a write.
    requeued = f"{LEARN} --checkpoint run.ckpt --resume -o resumed.h5"
    job = subprocess.Popen(
        ["bash", "-c", f"exec {requeued} --checkpoint-every 0"], cwd=sh.folder, env=sh.env, stderr=subprocess.DEVNULL
    )
    while job.poll() is None and not (sh.folder / "run.ckpt").exists():
        time.sleep(0.01)
    time.sleep(0.2)
    job.send_signal(number)
    assert (
        job.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
        and not (sh.folder / "resumed.h5").exists()
    )
    assert "resuming at epoch" in sh.attempt(requeued).stderr
    sh(f"{LEARN} -o whole.h5 && cmp whole.h5 resumed.h5")


def test_workers_give_the_same_results_and_may_die(sample, caplog):
    pytest.importorskip("distributed")
    table, test, looks = weather(2000, gaps=0.1)[0], weather(300, seed=1)[0], iter(range(1000))
    alone = pcli.learn(table, **OPTIONS)
    circuits = [sample(name) for name in ("summer", "winter", "mixture")]

    def watch(trainer):
        if next(looks) == 20:
            os.kill(next(iter(active_client().run(os.getpid).values())), signal.SIGKILL)

    with pcli.cluster(workers=3), caplog.at_level(logging.INFO, "pcli"):
        scheduler = active_client().cluster.scheduler
        assert (
            all("127.0.0.1" in address for address in [scheduler.address, *scheduler.workers])
            and "bokeh" not in scheduler.services
        )
        spread, cells = pcli.eval(alone, test, log=True), pcli.matrix("kld", circuits)
        survivor = pcli.learn(table, watch=watch, **OPTIONS)
    assert "a worker was lost" in caplog.text
    assert (spread == pcli.eval(alone, test, log=True)).all()
    assert_allclose(pcli.eval(survivor, test, log=True), spread, atol=1e-3)
    assert cells[0][1] == pcli.kld(*circuits[:2]) and isinstance(cells[0][2], pcli.NotTractable)


def test_joining_a_cluster_by_its_scheduler_file(sh):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        client.write_scheduler_file(sh.folder / "scheduler.json")
        expected = sh("pcli eval summer.pc days.csv")
        assert sh("pcli eval summer.pc days.csv --scheduler-file scheduler.json") == expected
        assert sh(f"pcli eval summer.pc days.csv --scheduler {cluster.scheduler_address}") == expected


def test_a_matrix_keeps_the_cells_that_it_can_fill(sh):
    done = sh.attempt("pcli matrix cross-entropy summer.pc <(cat winter.pc) mixture.pc")
    header, summer, _, mixture = csv.reader(done.stdout.splitlines())
    assert (done.returncode, header[:2], summer[3]) == (3, ["file", "summer.pc"], "")
    assert (
        mixture[1] == sh("pcli cross-entropy mixture.pc summer.pc").strip()
        and "no cell for summer.pc and mixture.pc" in done.stderr
    )
    done = sh.attempt("pcli matrix kld summer.pc absent.pc")
    assert (done.returncode, done.stdout.splitlines()[1:]) == (1, ["summer.pc,0.0,", "absent.pc,,"])


def test_a_model_says_how_it_was_made_and_nothing_of_where(sh):
    sh("mkdir home && cp january.csv elsewhere.csv")
    sh("HOME=home pcli learn january.csv --epochs 2 --seed 4 -o a.h5")
    sh("pcli learn - --threads 1 --seed 4 --epochs 2 < elsewhere.csv > b.h5")
    sh("cmp a.h5 b.h5")
    made = pcli.load(sh.folder / "a.h5").provenance
    assert (made["options"], made["seed"], made["version"]) == ("learn --epochs 2", "4", f"pcli {pcli.__version__}")
    assert not list((sh.folder / "home").iterdir())


def test_the_grants_of_the_batch_system_are_respected(monkeypatch):
    monkeypatch.setattr(resources, "_quotas", list)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "8")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert resources.threads() == 8
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert resources.threads() == 3


def test_samples_and_values_do_not_depend_on_threads(sample):
    results = []
    for threads in (1, 3):
        with pcli.limits(threads=threads):
            results.append(pcli.eval(sample("mixture"), pcli.sample(sample("mixture"), 300_000)))
    assert np.array_equal(*results)
