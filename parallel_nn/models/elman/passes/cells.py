"""The kinds of hidden unit. Their steps forward and back are in `kernels.recurrent.cells`."""

from dataclasses import dataclass

from parallel_nn.kernels.recurrent import records


@dataclass(frozen=True)
class Cell:
    kernel: int
    """The number by which the kernels know it."""
    onnx_operator: str
    onnx_gates: tuple[int, ...]
    """Our gates, which are in PyTorch's order, in the order of the ONNX operator."""
    unit_flops: int
    """A unit's step forward and back beside the products, in flops of a product that would take as long."""
    has_recurrent_bias: bool = False
    """Whether the context's sums have a bias of their own. They then need more columns on the way back."""
    has_memory: bool = False
    """Whether there is a second state, which only the cell itself reads."""

    @property
    def gates(self) -> int:
        """The weighted sums that a unit takes."""
        return len(self.onnx_gates)


CELLS = {
    "elman": Cell(records.ELMAN, "RNN", (0,), 0),
    "gru": Cell(records.GRU, "GRU", (1, 0, 2), 200, has_recurrent_bias=True),
    "lstm": Cell(records.LSTM, "LSTM", (0, 3, 1, 2), 350, has_memory=True),
}
ACTIVATIONS = {"tanh": records.TANH, "logistic": records.LOGISTIC, "relu": records.RELU}


def resting_state(activation: str) -> float:
    """The context before the first step: the middle of the activation's range."""
    return 0.5 if activation == "logistic" else 0.0
