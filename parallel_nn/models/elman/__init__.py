"""The Elman network, and its gated relatives.

    x'    = (x - input_shift) * input_scale                         each step's inputs, as `inputs` presents them
    h_t   = f(x'_t @ input_L + h_(t-1) @ recurrent_L + bias_L)      layer L = 0, 1, ...; its x' is the h below
    out   = h_T @ readout_last + mean(h) @ readout_mean + max(h) @ readout_max + readout_bias

These are the names of the stored weights. The read-out takes the top layer, and may lack any two of its pools. h_0 is
0.5 for logistic units and 0 for the others. With a target for each step, out_t = h_t @ readout_last + readout_bias.
Classes get softmax(out), and real targets out / target_scale + target_shift. A forecast without a horizon first
subtracts its window's last row from x, and adds it to the result.

In reading order: `defaults` completes the settings, `parameters` lays out the weights, `inputs` presents patterns,
`passes` takes them through the layers to the loss and back, and `optimisers` takes the step.
`model` is what the training loop sees of it all, and `inference` what prediction does. `ensemble` joins several.
"""

from parallel_nn.models.elman.ensemble import Ensemble
from parallel_nn.models.elman.model import Elman
from parallel_nn.models.model import Problem
from parallel_nn.settings.elman import ElmanSettings


def build(settings: ElmanSettings[None], problem: Problem) -> Elman | Ensemble:
    return Ensemble(settings, problem) if settings.ensemble > 1 else Elman(settings, problem)
