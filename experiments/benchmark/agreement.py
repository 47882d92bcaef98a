"""Our outputs and gradients against torch.nn.RNN's on copied weights: python -m experiments.benchmark.agreement"""

import itertools

import numpy as np
import torch

from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import train
from parallel_nn.settings.elman import ElmanSettings

TOLERANCE = 1e-5


def differences(activation: str, layers: int) -> tuple[float, float]:
    x, y = np.random.default_rng(0).standard_normal((24, 13, 7), np.float32), np.arange(24) % 3
    data, options = from_arrays(x, y, "classify"), {"hidden": (37,) * layers, "activation": activation, "batch": 24}
    run = train("elman", ElmanSettings(epochs=5, **options), data)
    plain_step = ElmanSettings(epochs=1, optimizer="sgd", momentum=0, clip=0, learning_rate=1, **options)
    stepped = train("elman", plain_step, data, start_from={k: v for k, v in run.state().items() if "." not in k})

    w = {name: torch.tensor(values, dtype=torch.float32, requires_grad=True) for name, values in run.weights.items()}
    copied = {}
    for n in range(layers):
        copied |= {f"weight_ih_l{n}": w[f"input_{n}"].T, f"weight_hh_l{n}": w[f"recurrent_{n}"].T}
        copied |= {f"bias_ih_l{n}": w[f"bias_{n}"], f"bias_hh_l{n}": torch.zeros(37)}
    rnn = torch.nn.RNN(7, 37, layers, activation, batch_first=True)
    states = torch.func.functional_call(rnn, copied, (torch.tensor(x) - w["input_shift"]) * w["input_scale"])[0]
    scores = states[:, -1] @ w["readout_last"] + states.mean(1) @ w["readout_mean"] + w["readout_bias"]
    torch.nn.functional.cross_entropy(scores, torch.tensor(y)).backward()

    outputs = np.abs(predict(loaded(run), data.train)["probabilities"] - scores.softmax(1).detach().numpy()).max()
    learned = set(w) - {"input_shift", "input_scale"}
    return outputs, max(np.abs(run.weights[k] - stepped.weights[k] - w[k].grad.numpy()).max() for k in learned)


if __name__ == "__main__":
    found = [differences(*case) for case in itertools.product(("tanh", "relu"), (1, 2, 3))]
    outputs, gradients = np.max(found, axis=0)
    print(f"Largest difference from torch.nn.RNN: {outputs:.1e} in probabilities, {gradients:.1e} in gradients.")
    raise SystemExit(int(max(outputs, gradients) > TOLERANCE))
