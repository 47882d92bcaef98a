"""Any cell in any direction, frames and Muon: one pattern and one step at a time, in float64."""

import numpy as np


def logistic(a):
    return 1 / (1 + np.exp(-a))


def frames(w, x, frame=1, hop=1, box=1):
    """(frames, samples x signals x inputs)"""
    x = (x - w["input_shift"]) * w["input_scale"]
    count = 1 + max(0, int(np.ceil((len(x) - frame) / hop)))
    covered, width, signals = (count - 1) * hop + frame, min(box, len(x)), []
    for start in range(0, covered, box):
        t = int(np.clip(np.floor(start + (len(x) - width + 1 - covered + box) / 2), 0, len(x) - width))
        signals.append([x[t : t + width].mean(axis=0)])
        if "difference_scale" in w:
            signals[-1].append((signals[-1][0] - x[max(0, t - width) :][:width].mean(axis=0)) * w["difference_scale"])
        if "anomaly_scale" in w:
            place = t * len(w["anomaly_profile"]) // len(x)
            signals[-1].append((signals[-1][0] - w["anomaly_profile"][place]) * w["anomaly_scale"][place])
    return np.array([np.ravel(signals[k * hop // box :][: frame // box]) for k in range(count)])


def direction(w, name, inputs):
    into, around, bias = (w[f"{role}_{name}"] for role in ("input", "recurrent", "bias"))
    h = c = np.zeros(len(around))
    states = []
    for x in inputs:
        given, kept = np.tensordot(x, into, 1) + bias, np.tensordot(h, around, 1) + w.get(f"recurrent_bias_{name}", 0)
        if bias.ndim == 1:
            h = np.tanh(given + kept)
        elif len(bias) == 3:
            reset, update = logistic(given[:2] + kept[:2])
            h = (1 - update) * np.tanh(given[2] + reset * kept[2]) + update * h
        else:
            i, f, g, o = given + kept
            c = logistic(f) * c + logistic(i) * np.tanh(g)
            h = logistic(o) * np.tanh(c)
        states.append(h)
    return np.array(states)


def states(w, inputs, masks=None):
    """The top layer's states in the order of time, and each direction's last."""
    layer = 0
    while f"bias_{layer}" in w:
        both = [direction(w, layer, inputs)]
        last = both[0][-1]
        if f"bias_{layer}_reverse" in w:
            both.append(direction(w, f"{layer}_reverse", inputs[::-1])[::-1])
            last = np.append(last, both[1][0])
        mask = masks[layer] if masks else 1
        inputs, last, layer = np.hstack(both) * mask, last * mask, layer + 1
    return inputs, last


def outputs(w, inputs, per_step=False, masks=None):
    top, last = states(w, inputs, masks)
    pools = {"last": top if per_step else last, "mean": top.mean(axis=0), "max": top.max(axis=0)}
    return w["readout_bias"] + sum(pools[pool] @ w[f"readout_{pool}"] for pool in pools if f"readout_{pool}" in w)


def softmax(out):
    return np.exp(out) / np.exp(out).sum(axis=-1, keepdims=True)


def summed_loss(w, out, y, smoothing=0.0):
    if "target_scale" in w:
        return ((out - (y - w["target_shift"]) * w["target_scale"]) ** 2).sum() / out.shape[-1]
    target = (1 - smoothing) * np.eye(out.shape[-1])[y] + smoothing / out.shape[-1]
    return -(target * np.log(softmax(out))).sum()


def muon(weights, momentum, gradient, rate, decay, keep=0.9):
    """The new weights and momentum of one matrix."""
    momentum = keep * momentum + (1 - keep) * gradient
    x = (1 - keep) * gradient + keep * momentum
    is_tall = len(x) > x.shape[1]
    x = (x.T if is_tall else x) / np.linalg.norm(x)
    for _ in range(5):
        a = x @ x.T
        x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
    return (1 - rate * decay) * weights - rate * 0.2 * np.sqrt(max(x.shape)) * (x.T if is_tall else x), momentum


def bfloat16(values):
    """The nearest number with 8 bits, ties away from zero; and zero below 2^-50."""
    fraction, exponent = np.frexp(np.asarray(values, float))
    nearest = np.ldexp(np.sign(fraction) * np.floor(np.abs(fraction) * 256 + 0.5), exponent - 8)
    return np.where(np.abs(values) < 2.0**-50, 0, nearest)
