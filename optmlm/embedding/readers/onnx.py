"""Dense ReLU networks from an ONNX file, which is how PyTorch and Keras models arrive."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.numpy_helper import to_array

from optmlm._utils.arrays import Floats
from optmlm.embedding.readers.plain import Link, Network
from optmlm.embedding.readers.reading import Reading, dense
from optmlm.errors import InputError

UNCHANGING = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout"}
LABELLING = {"ArgMax", "ArrayFeatureExtractor", "ZipMap", "Cast", "Concat", "Sub"}
"""With these, skl2onnx turns a classifier's probabilities into its labels."""
REAL = {onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE}


def read(source: Any) -> Reading:
    try:
        graph = (source if isinstance(source, onnx.ModelProto) else onnx.load(source)).graph
    except (OSError, DecodeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{source} cannot be read as an ONNX file: {error}") from None
    constants = {each.name: to_array(each) for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]
    if len(inputs) != 1:
        raise InputError(f"The ONNX model has {len(inputs)} inputs. Export it with one tensor.")
    shape = [each.dim_value for each in inputs[0].type.tensor_type.shape.dim]
    if not shape or not (width := prod(shape[1:] or shape)):
        raise InputError("The ONNX model does not tell how many features it takes.")

    layers, link = _Layers(width), Link()
    current, computed = inputs[0].name, {inputs[0].name}
    gives_labels = any(node.op_type == "ArgMax" for node in graph.node)
    classes, culprit = None, None
    for node in graph.node:
        kind, taken = node.op_type, [name for name in node.input if name in computed]
        options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if not taken or kind == "Shape":
            constants[node.output[0]] = _constant(
                kind, options, [constants.get(n) for n in node.input]
            )
            continue
        operands = [constants.get(name) for name in node.input if name and name != current]
        if link != Link():
            is_read = kind in UNCHANGING or (gives_labels and kind in LABELLING)
            classes = (
                constants[node.input[0]].tolist() if kind == "ArrayFeatureExtractor" else classes
            )
        elif taken != [current]:
            raise InputError(
                f"The ONNX model branches at {_title(node)}. Its layers must form a chain."
            )
        elif kind in ("Sigmoid", "Softmax", "LogSoftmax"):
            link, is_read = Link("logistic" if kind == "Sigmoid" else "softmax"), True
            culprit = node  # if more layers follow, this is a hidden activation
        else:
            is_read = layers.take(kind, options, operands, node.input[0] == current)
        if not is_read:
            raise InputError(
                f"The ONNX model's {_title(culprit or node)} is not part of a dense ReLU network. "
                "Give an object whose predict method runs the model."
            )
        current = node.output[0]
        computed.add(current)
    if link == Link() and [each.name for each in graph.output] != [current]:
        raise InputError("The ONNX model has outputs before its last layer. Export it with one.")

    network, count = Network(layers.weights, layers.biases), len(layers.biases[-1])
    if link.kind == "softmax" or (link.kind == "logistic" and count == 1):
        classes = classes or list(range(max(count, 2)))
    predict = partial(_predict, network, link)
    return Reading(
        "ONNX network", network, link, labels=list(range(width)), predict=predict, classes=classes
    )


def _title(node: onnx.NodeProto) -> str:
    return f"node {node.name or node.output[0]!r} ({node.op_type})"


def _predict(network: Network, link: Link, table: Any) -> Floats:
    return link(network(dense(table)))


def _constant(kind: str, options: dict[str, Any], operands: list[Any]) -> Any:
    """None stands for a value that only a shape may need."""
    if kind == "Constant":
        (value,) = options.values()
        return to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)
    if kind == "Transpose" and operands[0] is not None:
        return np.transpose(operands[0], options.get("perm"))
    return operands[0] if kind == "Identity" or (kind == "Cast" and options["to"] in REAL) else None


class _Layers:
    """A network whose last layer takes in each affine node, until a ReLU starts the next."""

    def __init__(self, width: int) -> None:
        self.weights, self.biases = [np.eye(width)], [np.zeros(width)]

    def take(self, kind: str, options: dict[str, Any], operands: list[Any], is_first: bool) -> bool:
        """Apply a node if it can be. `is_first` says whether the features are its first input."""
        if kind in UNCHANGING or kind == "Cast":
            return kind != "Cast" or options["to"] in REAL
        if kind == "Relu":
            self.weights.append(np.eye(len(self.biases[-1])))
            self.biases.append(np.zeros(len(self.biases[-1])))
            return True
        if any(each is None for each in operands):
            return False
        operands = [np.array(each, dtype=float) for each in operands]
        if kind in ("Gemm", "MatMul") and is_first and not options.get("transA"):
            matrix = operands[0].T if options.get("transB") else operands[0]
            if matrix.ndim > 2 or len(matrix) != len(self.biases[-1]):
                return False
            matrix = options.get("alpha", 1) * matrix.reshape(len(matrix), -1)
            self.weights[-1], self.biases[-1] = self.weights[-1] @ matrix, self.biases[-1] @ matrix
            return self._scale(1, options.get("beta", 1) * sum(operands[1:]))
        if kind == "Scaler":
            return self._scale(1, -np.array(options.get("offset", 0))) and self._scale(
                options.get("scale", 1), 0
            )
        if kind == "BatchNormalization" and not options.get("training_mode"):
            scale, shift, mean, variance = operands
            factor = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
            return self._scale(factor, shift - factor * mean)
        if kind == "Sub":
            return self._scale(1, -operands[0]) if is_first else self._scale(-1, operands[0])
        if kind == "Div" and is_first:
            return self._scale(1 / operands[0], 0)
        if kind == "Neg":
            return self._scale(-1, 0)
        if kind == "Mul":
            return self._scale(operands[0], 0)
        return kind == "Add" and self._scale(1, operands[0])

    def _scale(self, factor: Any, shift: Any) -> bool:
        factor, shift = np.ravel(factor), np.ravel(shift)
        if not {len(factor), len(shift)} <= {1, len(self.biases[-1])}:
            return False
        self.weights[-1], self.biases[-1] = (
            self.weights[-1] * factor,
            self.biases[-1] * factor + shift,
        )
        return True
