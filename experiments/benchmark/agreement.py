"""Our outputs and gradients against torch.nn's on copied weights: python -m experiments.benchmark.agreement"""

import itertools

import numpy as np
import torch

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import train
from parallel_nn.settings.elman import ElmanSettings

TOLERANCE = 1e-5
PATTERNS, STEPS, INPUTS, UNITS = 24, 13, 7, 37
CELLS = {"tanh": torch.nn.RNN, "relu": torch.nn.RNN, "gru": torch.nn.GRU, "lstm": torch.nn.LSTM}


def torch_outputs(
    w: dict[str, torch.Tensor], x: np.ndarray, cell: str, layers: int, both: bool, per_step: bool
) -> torch.Tensor:
    copied = {}
    for name in (f"{layer}{side}" for layer in range(layers) for side in ("", "_reverse")[: 1 + both]):
        bias = w[f"bias_{name}"].flatten()
        copied |= {f"weight_ih_l{name}": w[f"input_{name}"].flatten(1).T, f"bias_ih_l{name}": bias}
        copied |= {f"weight_hh_l{name}": w[f"recurrent_{name}"].flatten(1).T}
        copied |= {f"bias_hh_l{name}": w.get(f"recurrent_bias_{name}", torch.zeros_like(bias)).flatten()}
    options = {"nonlinearity": cell} if CELLS[cell] is torch.nn.RNN else {}
    rnn = CELLS[cell](INPUTS, UNITS, layers, batch_first=True, bidirectional=both, **options)
    states = torch.func.functional_call(rnn, copied, (torch.tensor(x) - w["input_shift"]) * w["input_scale"])[0]
    if per_step:
        return states @ w["readout_last"] + w["readout_bias"]
    pools = {
        "last": torch.hstack([states[:, -1, :UNITS], states[:, 0, UNITS:]]),
        "mean": states.mean(1),
        "max": states.amax(1),
    }
    return sum(values @ w[f"readout_{pool}"] for pool, values in pools.items()) + w["readout_bias"]


def differences(cell: str, layers: int, both: bool, task: str, per_step: bool) -> tuple[float, float]:
    rng, answers = np.random.default_rng(0), (PATTERNS, STEPS)[: 1 + per_step]
    x, classifies = rng.standard_normal((PATTERNS, STEPS, INPUTS), np.float32), task == "classify"
    y = rng.integers(3, size=answers) if classifies else rng.standard_normal((*answers, 2))
    task += "-steps" * (classifies and per_step)
    options = {"activation": cell} if CELLS[cell] is torch.nn.RNN else {"cell": cell}
    options |= {
        "task": task,
        "hidden": (UNITS,) * layers,
        "bidirectional": both,
        "batch": PATTERNS,
        "precision": "float32",
    }
    options |= {"readout": "last" if per_step else "all", "smoothing": 0.1 * classifies, "warmup": 0}
    options |= {"augment": False}
    data, alone = from_arrays(x, y, task), Placement(1)
    run = train("elman", ElmanSettings(epochs=5, **options), data, placement=alone)
    plain_step = ElmanSettings(epochs=1, optimizer="sgd", momentum=0, clip=0, learning_rate=1, **options)
    start = {name: values for name, values in run.state().items() if "." not in name}
    stepped = train("elman", plain_step, data, start_from=start, placement=alone)

    w = {name: torch.tensor(values, dtype=torch.float32, requires_grad=True) for name, values in run.weights.items()}
    out, ours = torch_outputs(w, x, cell, layers, both, per_step), predict(loaded(run), data.train)
    if classifies:
        torch.nn.functional.cross_entropy(out.flatten(0, -2), torch.tensor(y).flatten(), label_smoothing=0.1).backward()
        miss = ours["probabilities"] - out.softmax(-1).detach().numpy()
    else:
        ((out - (torch.tensor(y) - w["target_shift"]) * w["target_scale"]) ** 2).mean().backward()
        miss = ours["prediction"] - (out / w["target_scale"] + w["target_shift"]).detach().numpy()
    learned = [name for name in w if not name.endswith(("_shift", "_scale"))]
    return np.abs(miss).max(), max(
        np.abs(run.weights[k] - stepped.weights[k] - w[k].grad.numpy()).max() for k in learned
    )


if __name__ == "__main__":
    cases = list(itertools.product(CELLS, (1, 2), (False, True), ("classify", "regress"), (False, True)))
    outputs, gradients = np.max([differences(*case) for case in cases], axis=0)
    print(
        f"Largest difference from torch.nn in {len(cases)} networks: outputs {outputs:.1e}, gradients {gradients:.1e}"
    )
    raise SystemExit(int(max(outputs, gradients) > TOLERANCE))
