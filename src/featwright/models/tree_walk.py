"""Scores from walking each row down each tree, in onnxruntime's compiled code. This suits few rows, or large trees."""

from __future__ import annotations

import numpy as np

from featwright.models.onnx_graph import onnx_session
from featwright.models.trees import Trees

_VALUES_PER_BLOCK = 1_000_000  # rows times trees times scores, which bounds the memory
_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10


class TreeWalker:
    """The graph only finds the leaves, since its operator has one number in a leaf and adds them in its own order."""

    def __init__(self, trees: Trees) -> None:
        self._session = onnx_session(_graph(trees))
        self._value, self._outputs = trees.value, trees.outputs
        self._block_rows = max(_VALUES_PER_BLOCK // (len(trees.roots) * trees.value.shape[1]), 1)

    def scores(self, X: np.ndarray) -> np.ndarray:
        if len(X) > (rows := self._block_rows):
            return np.concatenate([self.scores(X[start : start + rows]) for start in range(0, len(X), rows)])
        if not len(X):
            return np.empty((0, self._outputs), self._value.dtype)
        (leaves,) = self._session.run(["leaves"], {"X": np.ascontiguousarray(X, np.float64)})
        values = self._value.take(leaves.astype(np.intp), axis=0).reshape(len(X), -1, self._outputs)
        # NumPy adds in order along an outer axis, but in pairs along the innermost.
        return values.sum(axis=1) if self._outputs > 1 else np.add.accumulate(values, axis=1)[:, -1]


def _graph(trees: Trees) -> bytes:
    """A model with an output for each tree, which is the position of the row's leaf in the table of nodes."""
    from onnx import TensorProto, helper, numpy_helper

    leaf = trees.is_leaf
    splits = np.union1d(np.flatnonzero(~leaf), trees.roots)  # a lone leaf is a split with itself on both sides
    left, right = np.where(leaf[splits], splits, trees.children[splits].T)
    position = np.where(leaf, np.cumsum(leaf) - 1, np.searchsorted(splits, np.arange(len(leaf))))
    integers = {
        "tree_roots": np.searchsorted(splits, trees.roots),
        "nodes_featureids": trees.feature[splits],
        "nodes_missing_value_tracks_true": ~trees.missing_right[splits],
        "nodes_truenodeids": position[left],
        "nodes_trueleafs": leaf[left],
        "nodes_falsenodeids": position[right],
        "nodes_falseleafs": leaf[right],
        "leaf_targetids": trees.tree_of_node[leaf],
    }
    node = helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["leaves"],
        domain="ai.onnx.ml",
        n_targets=len(trees.roots),
        nodes_modes=numpy_helper.from_array(np.zeros(len(splits), np.uint8)),  # true if at most the threshold
        nodes_splits=numpy_helper.from_array(trees.threshold[splits].astype(float)),
        leaf_weights=numpy_helper.from_array(np.flatnonzero(leaf).astype(float)),
    )
    for name, values in integers.items():  # make_node would check the type of each element
        node.attribute.add(name=name, type="INTS", ints=values.astype(int).tolist())
    X, leaves = (helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None, None]) for name in ("X", "leaves"))
    opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
    graph = helper.make_graph([node], "trees", [X], [leaves])
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())
