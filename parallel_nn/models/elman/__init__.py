"""The Elman network.

    x'    = (x - input_shift) * input_scale                             each step's inputs, as `feed` cuts them
    h_t   = f(x'_t @ input_L + h_(t-1) @ recurrent_L + bias_L)          layer L = 0, 1, ...; its x' is the h below
    out   = h_T @ readout_last + mean(h) @ readout_mean + readout_bias  of the top layer; a read-out may lack either

h_0 is 0.5 for logistic units and 0 for the others. With a target for each step, out_t = h_t @ readout_last +
readout_bias. Classes get softmax(out), and real targets out / target_scale + target_shift. A forecast first subtracts
its window's last row from x, and adds it to the result. These are the names of the stored weights; the shifts and the
target's scale are float64 and all else is float32.
"""

from parallel_nn.models.elman.model import Elman as build

__all__ = ["build"]
