"""An Elman network, one pattern and one step at a time."""

import numpy as np

UNITS = {
    "tanh": (np.tanh, lambda h: 1 - h**2, 0.0),
    "logistic": (lambda a: 1 / (1 + np.exp(-a)), lambda h: h * (1 - h), 0.5),
    "relu": (lambda a: np.maximum(a, 0), lambda h: 1.0 * (h > 0), 0.0),
}


def forward(w, x, activation, masks=None, cut=0, frozen=None):
    """Each layer's (inputs, contexts, states), and the top layer's outputs.

    At a cut, the context is taken from an earlier call's layers, `frozen`, and so does not depend on `w`.
    """
    f, _, rest = UNITS[activation]
    below, layers = (x - w["input_shift"]) * w["input_scale"], []
    while f"bias_{len(layers)}" in w:
        n = len(layers)
        contexts, states = [], []
        for t, inputs in enumerate(below):
            context = states[-1] if t else np.full(len(w[f"bias_{n}"]), rest)
            contexts.append(frozen[n][1][t] if frozen and is_cut(t, len(x), cut) else context)
            states.append(f(inputs @ w[f"input_{n}"] + contexts[-1] @ w[f"recurrent_{n}"] + w[f"bias_{n}"]))
        layers.append((below, np.array(contexts), np.array(states)))
        below = layers[-1][2] * (masks[n] if masks else 1)
    return layers, below


def is_cut(step, steps, cut):
    """Whether no error passes from this step to the one before."""
    return cut > 0 and (steps - step) % cut == 0


def read_out(w, top, per_step):
    out = w["readout_bias"] + 0.0
    if "readout_last" in w:
        out = out + (top if per_step else top[-1]) @ w["readout_last"]
    if "readout_max" in w:
        out = out + top.max(axis=0) @ w["readout_max"]
    return out + top.mean(axis=0) @ w["readout_mean"] if "readout_mean" in w else out


def answer(w, x, activation, per_step=False):
    """Probabilities, or targets."""
    out = read_out(w, forward(w, x, activation)[1], per_step)
    return out / w["target_scale"] + w["target_shift"] if "target_scale" in w else np.exp(out) / np.exp(out).sum()


def loss_and_error(w, out, y, weight=1.0):
    if "target_scale" in w:
        miss = out - (y - w["target_shift"]) * w["target_scale"]
        return (miss**2).sum() / out.shape[-1], 2 * miss / out.shape[-1]
    p = np.exp(out) / np.exp(out).sum()
    return -weight * np.log(p[y]), weight * (p - np.eye(len(p))[y])


def gradient(w, x, y, activation, per_step=False, cut=0, masks=None, weight=1.0):
    layers, top = forward(w, x, activation, masks)
    _, error = loss_and_error(w, read_out(w, top, per_step), y, weight)
    g, above = {"readout_bias": np.atleast_2d(error).sum(axis=0)}, np.zeros_like(top)
    if per_step:
        g["readout_last"], above = top.T @ error, error @ w["readout_last"].T
    elif "readout_last" in w:
        g["readout_last"], above[-1] = np.outer(top[-1], error), w["readout_last"] @ error
    if "readout_mean" in w:
        g["readout_mean"] = np.outer(top.mean(axis=0), error)
        above += w["readout_mean"] @ error / len(x)
    if "readout_max" in w:
        g["readout_max"] = np.outer(top.max(axis=0), error)
        above[top.argmax(axis=0), np.arange(top.shape[1])] += w["readout_max"] @ error
    for n, (inputs, contexts, states) in reversed(list(enumerate(layers))):
        deltas, carried = np.zeros_like(states), 0
        for t in reversed(range(len(x))):
            deltas[t] = (above[t] * (masks[n] if masks else 1) + carried) * UNITS[activation][1](states[t])
            carried = 0 if is_cut(t, len(x), cut) else w[f"recurrent_{n}"] @ deltas[t]
        g |= {f"input_{n}": inputs.T @ deltas, f"recurrent_{n}": contexts.T @ deltas, f"bias_{n}": deltas.sum(axis=0)}
        above = deltas @ w[f"input_{n}"].T
    return g


def descend(w, gradient_of, steps, optimizer, rate, momentum, clip, decay):
    """Adam or SGD along a cosine, with the gradient's norm clipped."""
    w, first, second = dict(w), {}, {}
    for step in range(steps):
        g = gradient_of(w)
        norm = np.sqrt(sum((values**2).sum() for values in g.values()))
        now = rate * (1 + np.cos(np.pi * step / steps)) / 2
        for name, values in g.items():
            values = values * min(1, clip / norm)
            if optimizer == "sgd":
                change = first[name] = momentum * first.get(name, 0) + values
            else:
                first[name] = momentum * first.get(name, 0) + (1 - momentum) * values
                second[name] = 0.999 * second.get(name, 0) + 0.001 * values**2
                spread = np.sqrt(second[name] / (1 - 0.999 ** (step + 1)))
                change = first[name] / (1 - momentum ** (step + 1)) / (spread + 1e-8)
            w[name] = w[name] * (1 - now * decay) - now * change
    return w
