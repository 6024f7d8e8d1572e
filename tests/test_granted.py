"""What the machine grants: control groups, and memory that runs out."""

import os
import pickle
import weakref

import numpy as np
import pytest

import pcli
from pcli.operations import products
from pcli.runtime import cgroups, resources


@pytest.fixture
def machine(tmp_path):
    def machine(groups, files):
        paths = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in paths.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return tmp_path

    return machine


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/a:b", {"pod/a:b/cpu.max": "800000 100000", "pod/cpu.max": "125000 50000"}, 3),
        ("4:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu,cpuacct", "400000"), 4),
        ("4:cpuacct,cpu:/job", version_1("cpu/job", "150000") | version_1("cpu", "-1"), 2),
        ("4:cpu:/", version_1("cpu", "-1"), 16),
        ("3:cpuset:/job\n4:cpu:/", version_1("cpu/job", "100000"), 16),
        ("nonsense", {"cpu.max": "1 0"}, 16),
    ],
)
def test_threads_keep_to_the_cpu_quota(monkeypatch, machine, groups, files, cores):
    root = machine(groups, files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(resources, "Path", lambda _: root)
    monkeypatch.setattr(resources, "_quotas", resources._quotas.__wrapped__)
    assert resources.threads() == cores
    with pcli.limits(threads=5):
        assert resources.threads() == 5


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "4096"}),
        ("7:memory:/docker/1f", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_the_memory_limits_of_groups_are_found(machine, groups, files):
    assert list(cgroups.memory_limits(machine(groups, files))) == [4096]


def test_a_machine_without_groups_sets_no_limit(tmp_path):
    assert [*cgroups.memory_limits(tmp_path), *cgroups.cpu_quotas(tmp_path)] == []


@pytest.mark.parametrize("call", [lambda p: pcli.multiply(p, p), lambda p: p * p, lambda p: pcli.power(p, 2)])
def test_memory_that_runs_out_is_a_limit_and_is_given_back(monkeypatch, sample, call):
    held = []

    def greedy(*_):
        so_far = np.zeros(10)
        held.append(weakref.ref(so_far))
        return np.empty(2**60, np.uint8)  # more than any address space

    monkeypatch.setattr(products, "paired", greedy)
    with pytest.raises(pcli.OverLimit, match="memory ran out") as caught:
        call(sample("mixture"))
    assert caught.value.status == 4
    assert held[0]() is None


def test_public_functions_keep_their_identity():
    assert pickle.loads(pickle.dumps(pcli.kld)) is pcli.kld
