"""The dense Hopfield rule's fields, which only the few patterns nearest to a probe contribute to."""

import numpy as np
from numba import float32, float64, int32, uint64
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, kernel

STRETCH = 64


@kernel(array(int32, 2), array(uint64, 2), array(float64, 1), array(float32, 2, writes=True))
def blend(
    overlaps: NDArray[np.int32], bits: NDArray[np.uint64], weights: NDArray[np.float64], fields: NDArray[np.float32]
) -> None:
    """Each probe's weighted mean of the patterns `bits`, into zeros (probes, 64 words).

    A pattern that is d pixels further from the probe than the nearest has the weight weights[d], or none past the end.
    """
    for probe in range(len(fields)):
        row, field = overlaps[probe, : len(bits)], fields[probe]
        best, total = row[0], 0.0
        for pattern in range(len(row)):
            best = max(best, row[pattern])
        floor = int32(best - 2 * len(weights))
        for first in range(0, len(row), STRETCH):
            stretch, near = row[first : first + STRETCH], False
            for pattern in range(len(stretch)):
                near |= stretch[pattern] > floor
            for pattern in range(len(stretch) if near else 0):
                if stretch[pattern] > floor:
                    weight = float32(weights[(best - stretch[pattern]) // 2])
                    total += weight
                    for word in range(bits.shape[1]):
                        pixels, part = bits[first + pattern, word], field[64 * word :]
                        for bit in range(64):
                            part[bit] += weight if (pixels >> uint64(bit)) & uint64(1) else -weight
        for neuron in range(len(field)):
            field[neuron] /= float32(total)
