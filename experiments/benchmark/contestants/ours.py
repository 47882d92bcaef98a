"""parallel_nn with the peers' network and optimiser. It also scales its inputs, clips and decays, and they do not."""

import sys

from experiments.benchmark.contestants.serving import ONE_CALLS, Turn, serve
from experiments.benchmark.shapes import Shape
from parallel_nn.cluster.comm.point_to_point import poll
from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings

COMM = None
if sys.argv[1:] == ["mpi"]:
    from mpi4py.MPI import COMM_WORLD as COMM


def prepare(shape: Shape, work: str) -> Turn:
    x, y, lengths = shape.data()
    x = [sequence[:length] for sequence, length in zip(x, lengths, strict=True)] if shape.mixed else x
    options = {"hidden": (shape.hidden,) * shape.layers, "batch": shape.batch, "cell": shape.cell}
    options |= {"activation": shape.activation, "rule": shape.rule, "epochs": 1 + shape.batches * shape.batch // len(x)}
    options |= {"causal": True, "augment": False, "readout": "last", "optimizer": "adam", **shape.options}
    if work == "train":
        if shape.task == "forecast":  # a series with as many windows as the peers have patterns
            series = x.reshape(-1, shape.inputs)[: shape.patterns + shape.steps]
            data = from_arrays(series, None, "forecast", settings=DataSettings(window=shape.steps))
        else:
            data = from_arrays(x, y, shape.task)
        settings = ElmanSettings(task=shape.task, **options)
        placement = Placement(comm=COMM) if COMM else Placement(1)

        def later_epochs() -> float:
            """Their buffers have been touched, as the peers' have."""
            history = train("elman", settings, data, placement=placement, review=False).log.history
            return sum(epoch["seconds"] for epoch in history[1:])

        return later_epochs

    from parallel_nn import ElmanClassifier

    network = ElmanClassifier(**options).fit(x[: shape.batch], y[: shape.batch])

    def predict() -> None:
        for patterns in [x] if work == "predict" else [x[:1]] * ONE_CALLS:
            network.predict(patterns)

    return predict


def relay(line: str) -> str:
    poll(COMM.Ibarrier().Test)  # a blocking wait would take a core from whoever's turn it is
    return COMM.bcast(line)


serve(prepare, relay if COMM else str, not COMM or COMM.rank == 0)
