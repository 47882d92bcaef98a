"""torch.nn's cells with fused Adam. Arguments: `threads N`, or `ddp FILE` for two processes on gloo."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import torch
from torch import distributed, nn

from experiments.benchmark.contestants.serving import ONE_CALLS, Turn, serve
from experiments.benchmark.shapes import Shape

DDP, RANK = sys.argv[1] == "ddp", len(sys.argv[3:])


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        kind = {"elman": partial(nn.RNN, nonlinearity=shape.activation), "gru": nn.GRU, "lstm": nn.LSTM}[shape.cell]
        self.rnn = kind(shape.inputs, shape.hidden, shape.layers, batch_first=True)
        self.out, self.mixed = nn.Linear(shape.hidden, shape.classes), shape.mixed

    def forward(self, x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        states, last = self.rnn(x)
        return self.out(
            states[torch.arange(len(x)), lengths - 1]
            if self.mixed
            else (last[0] if isinstance(last, tuple) else last)[-1]
        )


def prepare(shape: Shape, work: str) -> Turn:
    x, y, lengths = map(torch.from_numpy, shape.peer_data())
    network = (
        nn.parallel.DistributedDataParallel(Network(shape), gradient_as_bucket_view=True) if DDP else Network(shape)
    )
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    loss = nn.functional.cross_entropy if shape.task == "classify" else nn.functional.mse_loss

    precision = torch.autocast("cpu", torch.bfloat16, enabled=shape.precision == "bfloat16")

    def batches() -> Iterator[tuple[torch.Tensor, ...]]:
        for batch in torch.randperm(len(x)).split(shape.batch):
            batch = batch[RANK :: 2 if DDP else 1]
            yield x[batch], lengths[batch], y[batch]

    ready = [next(batches())] * shape.batches

    def epoch() -> None:
        for inputs, steps, targets in ready if shape.short else batches():
            optimiser.zero_grad()
            with precision:
                error = loss(network(inputs, steps), targets)
            error.backward()
            optimiser.step()

    @torch.inference_mode()
    def predict() -> None:
        batches = zip(x.split(256), lengths.split(256), strict=True)
        for batch in batches if work == "predict" else [(x[:1], lengths[:1])] * ONE_CALLS:
            network(*batch).argmax(1).numpy()

    return epoch if work == "train" else predict


def relay(line: str) -> str:
    lines = [line]
    distributed.broadcast_object_list(lines)
    return lines[0]


torch.manual_seed(0)
torch.set_flush_denormal(True)
torch.set_num_threads(1 if DDP else int(sys.argv[2]))
if DDP:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    if RANK == 0:
        subprocess.Popen([sys.executable, "-m", __spec__.name, *sys.argv[1:], "second"], stdin=subprocess.DEVNULL)
    distributed.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=RANK, world_size=2)
serve(prepare, relay if DDP else str, RANK == 0)
if DDP:
    distributed.destroy_process_group()
