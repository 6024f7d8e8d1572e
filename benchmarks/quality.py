"""Test log-likelihoods of learned models, and the false alarms of `compare`.

    python benchmarks/quality.py [PART…] [--data FOLDER] [--pictures FOLDER]

The parts are curves, alarms, and, with the public data that docs/benchmarks.md names, binary, diamonds, miniboone
and mnist.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import drift
import pcli
from curves import CURVES
from sides import row

PAPER = {"structure": "einsum", "units": 10, "replicas": 10}
JOINT = {"leaf": "joint"}


def score(train, valid, test, median=False, **options):
    started = time.perf_counter()
    model = pcli.learn(train, valid=valid, **options)
    seconds = time.perf_counter() - started
    logs = pcli.eval(model, test, log=True)
    return f"{logs.mean():.3f}{f', median {np.median(logs):.0f}' * median} ({seconds:.0f} s)", model


def curves(_):
    row("Set", "True density", "Default", "Joint", "k = r = 10, flow", "k = r = 10, Gaussian", "Deterministic")
    for name, curve in CURVES.items():
        rng = np.random.default_rng(0)
        splits = [curve.draw(rng, count) for count in (10_000, 5_000, 5_000)]
        settings = {}, JOINT, PAPER, {**PAPER, "leaf": "gaussian"}, {"deterministic": True}
        row(name, f"{curve.log_density(splits[2]).mean():.3f}", *(score(*splits, **options)[0] for options in settings))


def binary(arguments):
    row("Set", "Default", "Deterministic")
    for name in ("nltcs", "plants", "jester", "baudio", "dna"):
        splits = [arguments.data / "binary" / f"{name}.{split}.data.gz" for split in ("train", "valid", "test")]
        row(name, score(*splits)[0], score(*splits, deterministic=True)[0])


def diamonds(arguments):
    rng, steps = np.random.default_rng(0), [0.01, 0.1, 1, 1, 0.01, 0.01, 0.01]
    rows = np.loadtxt(arguments.data / "tables/diamonds.csv.gz", delimiter=",", skiprows=1, usecols=(0, *range(4, 10)))
    rows = rng.permutation(rows + (rng.random(rows.shape) - 0.5) * steps)
    splits = np.split((rows - rows.mean(0)) / rows.std(0), [43_000, 48_000])
    row("Set", "Default", "Joint", "Replicas together")
    settings = {}, JOINT, {"epochs": 200}
    row("diamonds, dequantised and standardised", *(score(*splits, **options)[0] for options in settings))


def miniboone(arguments):
    train, test = (arguments.data / f"tables/miniboone.{split}.npy" for split in ("val", "test"))
    row("Set", "Default", "Joint")
    row("MINIBOONE", *(score(train, None, test, continuous=True, **options)[0] for options in ({}, JOINT)))


def mnist(arguments):
    rng, pixels = (
        np.random.default_rng(0),
        np.loadtxt(arguments.data / "tables/mnist_5k.csv.gz", delimiter=",")[:, :784],
    )
    splits = np.split(rng.permutation((pixels + rng.random(pixels.shape)) / 256), [4000, 4500])
    row("k = r", "Gaussian", "Flow")
    options = {"structure": "einsum", "epochs": 8, "median": True}
    for size in (1, 4):
        gaussian, _ = score(*splits, leaf="gaussian", units=size, replicas=size, **options)
        flow, model = score(*splits, units=size, replicas=size, **options)
        row(size, gaussian, flow)
    row(16, score(*splits, leaf="gaussian", units=16, replicas=16, **options)[0], "")
    if arguments.pictures:
        from matplotlib.image import imsave

        whole = splits[2][:16]
        halves = np.where(np.arange(784) < 392, np.nan, whole)
        filled = [np.column_stack(list(pcli.impute(model, halves, method).values())) for method in ("mean", "sample")]
        sheet = np.nan_to_num([whole, halves, *filled], nan=0.5).reshape(4, 16, 28, 28).swapaxes(1, 2).reshape(112, -1)
        imsave(arguments.pictures / "digits.png", sheet.repeat(2, 0).repeat(2, 1), cmap="gray_r", vmin=0, vmax=1)


def alarms(arguments):
    drift.alarms(arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--trials", type=int, default=10_000)
    arguments = parser.parse_args()
    parts = {
        part.__name__: part
        for part in (curves, *([binary, diamonds, miniboone, mnist] if arguments.data else []), alarms)
    }
    for name in arguments.parts or parts:
        parts[name](arguments)
        print()
