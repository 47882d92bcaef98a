"""An ONNX graph that is written as expressions."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn import __version__
from parallel_nn.errors import InputError

try:
    import onnx
except ImportError:
    raise InputError("Writing ONNX needs the onnx package. Install it: pip install 'parallel-nn[onnx]'.") from None

OPSET, IR_VERSION = 17, 8
Shape = list[int | str]
"""A name in place of a size stands for any."""


class Graph:
    """A value is the name of a tensor. An operand that is not a name becomes a constant."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="elman")

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.results(1, operator, *operands, **attributes)[0]

    def results(self, count: int, operator: str, *operands: Any, **attributes: Any) -> list[str]:
        names = [f"{operator.lower()}_{len(self._graph.node)}_{place}" for place in range(count)]
        inputs = [self._named(operand) for operand in operands]
        self._graph.node.append(onnx.helper.make_node(operator, inputs, names, **attributes))
        return names

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=_code(dtype))

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self._graph.input.append(onnx.helper.make_tensor_value_info(name, _code(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, shape: Shape) -> None:
        self._graph.node.append(onnx.helper.make_node("Identity", [value], [name]))
        self._graph.output.append(onnx.helper.make_tensor_value_info(name, _code(dtype), shape))

    def ports(self) -> dict[str, dict[str, str]]:
        """The "inputs" and "outputs", each with its type and shape in words."""
        sides = {"inputs": self._graph.input, "outputs": self._graph.output}
        return {side: {port.name: _described(port.type.tensor_type) for port in ports} for side, ports in sides.items()}

    def serialised(self, metadata: dict[str, str]) -> bytes:
        model = onnx.helper.make_model(
            self._graph,
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="parallel_nn",
            producer_version=__version__,
        )
        onnx.helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def _named(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(operand), name))
        return name


def _code(dtype: DTypeLike) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _described(tensor: Any) -> str:
    sizes = ", ".join(size.dim_param or str(size.dim_value) for size in tensor.shape.dim)
    return f"{onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)} ({sizes})"
