"""ONNX, which is a small language: a graph could read files, loop for ever, or ask for any amount of memory."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

from featwright.plan.checks import need

# What scikit-learn's models and their usual preprocessing convert to. None of these runs for longer than its
# arguments are large.
_OPERATORS = {
    "": {
        *("Abs", "Add", "And", "ArgMax", "ArgMin", "Cast", "Ceil", "Clip", "Concat", "Constant", "ConstantOfShape"),
        *("Cos", "CumSum", "Div", "Equal", "Erf", "Exp", "Flatten", "Floor", "Gather", "GatherElements", "Gemm"),
        *("Greater", "GreaterOrEqual", "Identity", "IsNaN", "Less", "LessOrEqual", "Log", "MatMul", "Max", "Mean"),
        *("Min", "Mul", "Neg", "Not", "Or", "Pow", "Reciprocal", "ReduceL1", "ReduceL2", "ReduceLogSumExp"),
        *("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Relu", "Reshape"),
        *("Round", "Scan", "Shape", "Sigmoid", "Sign", "Sin", "Slice", "Softmax", "Split", "Sqrt", "Squeeze", "Sub"),
        *("Sum", "Tanh", "TopK", "Transpose", "Unsqueeze", "Where"),
    },
    "ai.onnx.ml": {
        *("ArrayFeatureExtractor", "Binarizer", "Imputer", "LabelEncoder", "LinearClassifier", "LinearRegressor"),
        *("Normalizer", "OneHotEncoder", "SVMClassifier", "SVMRegressor", "Scaler", "TreeEnsembleClassifier"),
        *("TreeEnsembleRegressor",),
    },
}
_MOST_VALUES = 50_000_000  # in one tensor, for one row


def vetted_onnx(data: bytes, columns: int, classes: int) -> bytes:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        model = onnx.ModelProto.FromString(data)
        known, stated = json.loads(model.doc_string)
        need(stated == classes and set(known) <= set(range(classes)), "a model doesn't fit its classes")
        for part in _parts(model):
            kind = part.DESCRIPTOR.name
            need(kind not in ("FunctionProto", "SparseTensorProto", "TrainingInfoProto"), f"an ONNX model has a {kind}")
            external = kind == "TensorProto" and (part.external_data or part.data_location)
            need(not external, "an ONNX model refers to another file")
        _check_graph(model.graph, nested=False)
        (given,) = model.graph.input
        rows, width = given.type.tensor_type.shape.dim
        need(width.dim_value == columns, "a model doesn't fit its features")
        vetted = bytes(model.SerializeToString())
        rows.dim_value = 1
        del model.graph.value_info[:]
        for part in _parts(onnx.shape_inference.infer_shapes(model, data_prop=True)):
            if part.DESCRIPTOR.name == "TensorShapeProto":
                need(
                    math.prod(max(d.dim_value, 1) for d in part.dim) <= _MOST_VALUES,
                    "an ONNX model needs too much memory",
                )
    except (DecodeError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise ValueError(f"an ONNX model can't be read: {error}") from None
    return vetted


def _parts(message: Any) -> Iterator[Any]:
    """Every message within, wherever it stands."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part)


def _check_graph(graph: Any, nested: bool) -> None:
    shapes, fixed = set[str](), {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        from_shapes = node.op_type in ("Gather", "Concat") and set(node.input) <= shapes | fixed
        if node.op_type == "Shape" or from_shapes:
            shapes.update(node.output)
        allowed = node.op_type in _OPERATORS.get("" if node.domain == "ai.onnx" else node.domain, ())
        # A size that came from the rows' values would escape the check on memory.
        allowed &= node.op_type != "ConstantOfShape" or set(node.input) <= shapes
        need(allowed and not (nested and node.op_type == "Scan"), f"an ONNX model uses the operator {node.op_type!r}")
        attributes = {attribute.name: attribute for attribute in node.attribute}
        need(len(attributes) == len(node.attribute), "an ONNX model repeats an attribute")
        for attribute in node.attribute:
            for inner in (*attribute.graphs, attribute.g):
                if inner.node:
                    _check_graph(inner, nested=True)
        if node.op_type.startswith("TreeEnsemble"):
            ids = (attributes[f"nodes_{name}"].ints for name in ("nodeids", "truenodeids", "falsenodeids"))
            splits = zip(attributes["nodes_modes"].strings, *ids, strict=True)
            need(all(mode == b"LEAF" or own < min(a, b) for mode, own, a, b in splits), "a tree's branches go round")
