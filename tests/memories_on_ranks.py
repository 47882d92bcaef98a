"""Run under mpiexec on 5 ranks: every memory on the first 1, 2, 3 and 5 of them. The master writes what they gave."""

import hashlib
import json
import sys
from pathlib import Path

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.prediction import loaded
from parallel_nn.jobs.recalling import recall
from parallel_nn.jobs.training import train
from parallel_nn.models.hopfield import sums
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.recall import RecallSettings
from tests.memories import bipolar, faces

COUNTS = (1, 2, 3, 5)
PAIRWISE = ("hebb", "centred", "storkey", "projection", "perceptron")
SHAPES = [(2, 40), (130, 530), (130, 50)]
"""Fewer patterns than ranks; weights as factors; weights as a matrix."""
HOPFIELD = [
    *({"rule": rule, "thresholds": "midpoint", "epochs": 3} for rule in PAIRWISE),
    *({"rule": rule, "thresholds": "midpoint", "partition": "neurons", "blocks": 7} for rule in ("hebb", "centred")),
    {"thresholds": "banded"},
    {"rule": "dense"},
    {"rule": "auto"},
]
SYNERGETIC = [{"prototypes": kind, "features": of} for kind in ("mean", "melt") for of in ("pixels", "fourier")]
CASES = {
    **{
        f"hopfield {shape} {options}": ("hopfield", (bipolar(*shape, on=0.4), None), options)
        for shape in SHAPES
        for options in HOPFIELD
    },
    **{
        f"synergetic {size} {options}": ("synergetic", faces(*size), options)
        for size in [(2, 1), (5, 14, (9, 8)), (3, 25)]
        for options in SYNERGETIC
    },
}


def digests(model, arrays, options, placement):
    settings = settings_class(model)(**options)
    data = from_arrays(*arrays, settings.purpose)
    run = train(model, settings, data, placement=placement)
    assert run.figures["ranks"] == placement.comm.size
    memory = loaded(run)
    memory.chunk = 32
    heat = {"temperature": 0.1, "sweeps": 1} if options.get("rule") in ("storkey", "dense") else {}
    found = recall(
        memory, data.train, RecallSettings(noise=0.1, occlude=0.1, **heat), placement=placement, details=True
    )
    figures = [run.figures.get(name) for name in ("stable_fraction", "recall_fraction", "suggested_reject")]
    recalled = hashlib.sha256(b"".join(found[name].tobytes() for name in sorted(found))).hexdigest()
    return [run.weights_sha256, recalled, figures]


def main(path):
    from mpi4py import MPI

    from parallel_nn.cluster.comm.point_to_point import poll

    sums.SLAB_BYTES, world, results = 2**18, MPI.COMM_WORLD, {}
    for count in COUNTS:
        if comm := world.Split(0 if world.rank < count else MPI.UNDEFINED):
            results[count] = {name: digests(*case, Placement(comm=comm)) for name, case in CASES.items()}
        poll(world.Ibarrier().Test)
    if world.rank == 0:
        Path(path).write_text(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
