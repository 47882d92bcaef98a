"""Weights to and from torch.nn. Nothing imports this module, or PyTorch, until one of its functions is called.

PyTorch holds a layer's weights as (gates x units, inputs), and a run file as (inputs, gates, units), with the gates in
the same order. PyTorch has two biases, which only the GRU does not simply add.
"""

from typing import Any

import numpy as np

from parallel_nn.data.encoding import Encoding, Label
from parallel_nn.errors import InputError, setting
from parallel_nn.models import catalogue
from parallel_nn.models.elman.inputs.shapes import has_frames
from parallel_nn.models.elman.parameters import POOLS, Parameters, direction_names
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.settings.elman import ElmanSettings, Resolved
from parallel_nn.storage.runs import Run, TrainingLog

try:
    import torch
    from torch import nn
except ModuleNotFoundError as error:
    raise InputError("to_torch and from_torch need PyTorch: pip install torch.") from error

MODULES = {"elman": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
NOMINAL_STEPS = 2
"""A module does not say how long its sequences were. Any length above one makes the same network."""


class RecurrentNetwork(nn.Module):
    """`rnn` and `linear`, with the pooling between them. It unpacks into the two.

    Called on patterns as `predict` takes them, it gives the classes' logits, or the real targets.
    """

    def __init__(self, rnn: nn.RNNBase, linear: nn.Linear, pools: tuple[str, ...], by_columns: bool) -> None:
        """With no `pools` there is an answer for each step."""
        super().__init__()
        self.rnn, self.linear, self.pools, self.by_columns = rnn, linear, pools, by_columns

    def __iter__(self) -> Any:
        return iter((self.rnn, self.linear))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.transpose(1, 2) if self.by_columns and x.ndim > 2 else x
        states = self.rnn(x.reshape(x.shape[0], -1, self.rnn.input_size).to(self.linear.weight.dtype))[0]
        if not self.pools:
            return self.linear(states)
        units = self.rnn.hidden_size
        last = torch.cat([states[:, -1, :units], states[:, 0, units:]], dim=1)  # the reverse direction ends at step 0
        pooled = {"last": last, "mean": states.mean(dim=1), "max": states.amax(dim=1)}
        return self.linear(torch.cat([pooled[pool] for pool in self.pools], dim=1))


def as_modules(run: Run, order: Array | slice) -> RecurrentNetwork:
    """The network, with the scaling of its inputs and targets folded into the weights, and its outputs in `order`."""
    settings = run.settings_as(ElmanSettings)
    _require_expressible(settings)
    weights: Arrays = {name: values.astype(np.float64) for name, values in run.weights.items()}
    shift, scale, units = weights["input_shift"], weights["input_scale"], settings.hidden[0]
    copied = {}
    for layer in range(len(settings.hidden)):
        for name in direction_names(settings, layer):
            into, bias = _flat(weights[f"input_{name}"]), weights[f"bias_{name}"].ravel()
            if layer == 0:
                into = scale[:, None] * into
                bias = bias - shift @ into
            copied[f"weight_ih_l{name}"], copied[f"bias_ih_l{name}"] = into.T, bias
            copied[f"weight_hh_l{name}"] = _flat(weights[f"recurrent_{name}"]).T
            copied[f"bias_hh_l{name}"] = weights.get(f"recurrent_bias_{name}", 0 * bias).ravel()
    pools, gain = POOLS[settings.readout], weights.get("target_scale", 1)
    readout = (np.concatenate([weights[f"readout_{pool}"] for pool in pools]) / gain).T[order]
    readout_bias = (weights["readout_bias"] / gain + weights.get("target_shift", 0))[order]
    options: dict[str, Any] = {"batch_first": True, "bidirectional": settings.bidirectional}
    options |= {"nonlinearity": settings.activation} if settings.cell == "elman" else {}
    with torch.random.fork_rng(devices=[]):  # the first weights are not kept, so they must not use up random numbers
        rnn = MODULES[settings.cell](len(shift), units, len(settings.hidden), **options)
        linear = nn.Linear(readout.shape[1], len(readout))
    for module, arrays in ((rnn, copied), (linear, {"weight": readout, "bias": readout_bias})):
        module.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})
    return RecurrentNetwork(rnn, linear, () if run.problem.per_step else pools, settings.feed == "columns").eval()


def _flat(weights: Array) -> Array:
    return weights.reshape(len(weights), -1)


def _require_expressible(settings: Resolved) -> None:
    lacking = {
        f"ensembles. Train without {setting('ensemble')}": settings.ensemble > 1,
        f"frames. Train with {setting('causal')}, or with {setting('frame')}=1": has_frames(settings),
        f"logistic units. Train with {setting('activation')} tanh or relu": settings.activation == "logistic",
        f"layers of different sizes. Give one size for all in {setting('hidden')}": len(set(settings.hidden)) > 1,
        "forecasts, which are measured from a window's last row. Train a regression": settings.task == "forecast",
    }
    for what, is_used in lacking.items():
        if is_used:
            raise InputError(f"torch.nn's recurrent modules have no {what}; or use export, which writes any network.")


def as_run(rnn: Any, linear: Any, classes: tuple[Label, ...], order: Array, per_step: bool, readout: str | None) -> Run:
    """A finished run that answers as the modules do, with the outputs in `order`. Without `classes` they are real."""
    given, outputs = _settings_of(rnn, linear, readout), 0 if classes else len(order)
    given["task"] = "regress" if outputs else "classify-steps" if per_step else "classify"
    problem = Problem(1, (NOMINAL_STEPS, rnn.input_size), len(classes), outputs, per_step, dtype="float32")
    settings = catalogue.build("elman", ElmanSettings.pick(given), problem).settings
    assert isinstance(settings, ElmanSettings)
    weights = _layers_of(rnn, settings) | _readout_of(linear, POOLS[settings.readout], order)
    weights = {
        name: np.ascontiguousarray(weights[name].reshape(parameter.shape), np.float32)
        for name, parameter in Parameters(settings, problem).table.items()
    }
    if not all(np.isfinite(values).all() for values in weights.values()):
        raise InputError("Some of the modules' weights are NaN or infinite. Give modules whose training went well.")
    weights |= {"input_shift": np.zeros(rnn.input_size), "input_scale": np.ones(rnn.input_size, np.float32)}
    weights |= {"target_shift": np.zeros(outputs), "target_scale": np.ones(outputs)} if outputs else {}
    names = ("y",) if outputs == 1 else tuple(f"y{number + 1}" for number in range(outputs))
    encoding = Encoding("sequences", settings.purpose, problem.shape, classes, names, per_step)
    progress: Arrays = {"class_weights": np.ones(len(classes), np.float32), "updates": np.zeros(1, np.int64)}
    return Run("elman", settings, problem, encoding, TrainingLog(finished=True), weights=weights, progress=progress)


def require_modules(rnn: Any, linear: Any) -> None:
    if not isinstance(rnn, tuple(MODULES.values())) or not isinstance(linear, nn.Linear):
        found = f"{type(rnn).__name__} and {type(linear).__name__}"
        raise InputError(f"from_torch takes a torch.nn.RNN, GRU or LSTM and a torch.nn.Linear, not {found}.")
    if getattr(rnn, "proj_size", 0):
        raise InputError("An LSTM with proj_size has no counterpart here. Train it without.")


def _settings_of(rnn: Any, linear: Any, readout: str | None) -> dict[str, Any]:
    features = rnn.hidden_size * (1 + rnn.bidirectional)
    by_size = {len(POOLS[name]) * features: name for name in ("last", "both", "all")}
    given: ElmanSettings[Any] = ElmanSettings.pick({"readout": readout or by_size.get(linear.in_features, "last")})
    if linear.in_features != (needed := len(POOLS[given.readout]) * features):
        raise InputError(f"linear takes {linear.in_features} features, and the read-out of rnn gives {needed}.")
    return {
        "cell": next(cell for cell, kind in MODULES.items() if isinstance(rnn, kind)),
        "hidden": (rnn.hidden_size,) * rnn.num_layers,
        "bidirectional": rnn.bidirectional,
        "activation": getattr(rnn, "nonlinearity", "tanh"),
        "readout": given.readout,
        "augment": False,
    }


def _layers_of(rnn: Any, settings: Resolved) -> Arrays:
    weights = {}
    for layer in range(rnn.num_layers):
        for name in direction_names(settings, layer):
            weights[f"input_{name}"] = into = _array(getattr(rnn, f"weight_ih_l{name}")).T
            weights[f"recurrent_{name}"] = _array(getattr(rnn, f"weight_hh_l{name}")).T
            bias, second = (_array(getattr(rnn, f"bias_{side}_l{name}", None), into.shape[1]) for side in ("ih", "hh"))
            weights[f"bias_{name}"] = bias if CELLS[settings.cell].has_recurrent_bias else bias + second
            weights[f"recurrent_bias_{name}"] = second
    return weights


def _readout_of(linear: Any, pools: tuple[str, ...], order: Array) -> Arrays:
    matrix, bias = _array(linear.weight), _array(linear.bias, linear.out_features)
    if len(order) > len(bias):  # the sigmoid of one logit is the softmax of zero and it
        matrix, bias = np.concatenate([0 * matrix, matrix]), np.append(0, bias)
    pieces = zip(pools, np.split(matrix[order].T, len(pools)), strict=True)
    return {f"readout_{pool}": piece for pool, piece in pieces} | {"readout_bias": bias[order]}


def _array(tensor: torch.Tensor | None, size: int = 0) -> Array:
    """A module without a bias has one of `size` zeros."""
    return np.zeros(size) if tensor is None else tensor.detach().cpu().double().numpy()
