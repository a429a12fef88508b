"""A scikit-learn estimator as an ONNX graph. A graph could read files, loop or exhaust memory, so it is checked."""

from __future__ import annotations

import functools
import json
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from featwright.models.base import Model, as_float32, with_all_classes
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
_MAX_VALUES = 50_000_000  # in one tensor, for one row
_OPSETS = {"": 18, "ai.onnx.ml": 3}  # fixed, so that an older onnxruntime opens what a newer skl2onnx wrote


@dataclass(frozen=True)
class OnnxModel(Model):
    format: ClassVar[str] = "onnx"
    graph: bytes
    known_classes: list[int]  # those that it was trained on
    n_classes: int

    @classmethod
    def of(cls, estimator: Any, X: np.ndarray, n_classes: int) -> Self:
        """From a fitted estimator, and some rows of the kind that it takes."""
        import skl2onnx

        with warnings.catch_warnings(action="ignore"):
            model = skl2onnx.to_onnx(
                estimator, X, options={"zipmap": False} if n_classes else None, target_opset=_OPSETS
            )
        known = estimator.classes_.tolist() if n_classes else []
        model.doc_string = json.dumps([known, n_classes])
        return cls(model.SerializeToString(), known, n_classes)

    @functools.cached_property
    def _session(self) -> Any:
        return onnx_session(self.graph)

    def __reduce__(self) -> tuple[Any, ...]:
        """Spark sends the model to its executors, and a session can't be sent."""
        return OnnxModel, (self.graph, self.known_classes, self.n_classes)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return with_all_classes(self._session.run(None, {"X": as_float32(X)})[-1], self.known_classes, self.n_classes)

    def to_bytes(self) -> bytes:
        return self.graph

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        import onnx

        model = onnx.ModelProto.FromString(data)
        known, stated = json.loads(model.doc_string)
        need(stated == n_classes and set(known) <= set(range(n_classes)), "a model doesn't fit its classes")
        for part in _parts(model):
            kind = part.DESCRIPTOR.name
            need(kind not in ("FunctionProto", "SparseTensorProto", "TrainingInfoProto"), f"an ONNX model has a {kind}")
            external = kind == "TensorProto" and (part.external_data or part.data_location)
            need(not external, "an ONNX model refers to another file")
        _check_graph(model.graph, nested=False)
        (given,) = model.graph.input
        rows, width = given.type.tensor_type.shape.dim
        need(width.dim_value == n_features, "a model doesn't fit its features")
        checked = cls(model.SerializeToString(), known, n_classes)
        rows.dim_value = 1
        del model.graph.value_info[:]
        for part in _parts(onnx.shape_inference.infer_shapes(model, data_prop=True)):
            if part.DESCRIPTOR.name == "TensorShapeProto":
                size = math.prod(max(dimension.dim_value, 1) for dimension in part.dim)
                need(size <= _MAX_VALUES, "an ONNX model needs too much memory")
        checked.predict(np.zeros((1, n_features)))  # so that an error of onnxruntime is reported as this file's
        return checked


def onnx_session(graph: bytes) -> Any:
    """A silent session that starts no threads, so it also works in a forked process."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.enable_cpu_mem_arena = False  # it would keep the largest batch's memory
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _parts(message: Any) -> Iterator[Any]:
    """A protobuf message and all those nested in it."""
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
