"""A whole PyTorch script that learns Fashion-MNIST: on two threads, or under `torchrun` with DDP."""

import os
import sys
import time

import torch
from torch import distributed, nn

from experiments.benchmark.contestants import fashion

RECIPE, ARRAYS = fashion.given()
IMAGES, LABELS, TEST_IMAGES, TEST_LABELS = map(torch.from_numpy, ARRAYS)
RANK, RANKS = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer, self.readout = (nn.Parameter(torch.from_numpy(each)) for each in RECIPE.first_weights())

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        into, around, bias = self.layer[: fashion.SIDE], self.layer[fashion.SIDE : -1], self.layer[-1]
        weights, rest = [into.T, around.T, bias, torch.zeros_like(bias)], torch.zeros(1, len(images), fashion.HIDDEN)
        states = torch.rnn_tanh(images.transpose(0, 1), rest, weights, True, 1, 0.0, True, False, False)[0]
        return torch.hstack([states[-1], states.mean(0), states.amax(0)]) @ self.readout[:-1] + self.readout[-1]


torch.set_flush_denormal(True)
network = trained = Network()
if RANKS > 1:
    distributed.init_process_group("gloo")
    network = nn.parallel.DistributedDataParallel(trained, gradient_as_bucket_view=True)
optimisers = [torch.optim.AdamW(trained.parameters(), weight_decay=RECIPE.decay, fused=True)]
if RECIPE.optimizer == "muon":
    muon = torch.optim.Muon([trained.layer], weight_decay=RECIPE.decay, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    optimisers = [muon, torch.optim.AdamW([trained.readout], weight_decay=RECIPE.decay, fused=True)]

began = time.perf_counter()
for batch, rate in zip(RECIPE.batches(), RECIPE.rates().tolist(), strict=True):
    own = torch.from_numpy(batch[RANK::RANKS])
    network.zero_grad()
    with torch.autocast("cpu", torch.bfloat16, enabled=RECIPE.precision == "bfloat16"):
        loss = nn.functional.cross_entropy(network(IMAGES[own]), LABELS[own], label_smoothing=fashion.SMOOTHING)
    loss.backward()
    nn.utils.clip_grad_norm_(trained.parameters(), 1)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
seconds = time.perf_counter() - began
if RANK == 0:
    with torch.inference_mode():
        answers = torch.cat([trained(images).argmax(1) for images in TEST_IMAGES.split(250)])
    fashion.report(seconds, answers.numpy(), TEST_LABELS.numpy())
if RANKS > 1:
    distributed.barrier()
    sys.stdout.flush()
    os._exit(0)  # gloo now and then aborts while Python ends
