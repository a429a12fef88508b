"""Boosted trees and forests, whose every branch must lead down to a leaf."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from collections.abc import Sequence

import numpy as np

from featwright.plan.checks import need
from featwright.tables import limits

_MOST_TREES, _MOST_LEVELS = 1_000_000, 2_000
_MOST_FOREST_TREES = 10_000  # which are all walked at once
_NUMBERS = re.compile(r"[-+0-9.einf ]*")
_LIGHTGBM_HEAD = re.compile(
    r"tree\nversion=v4\nnum_class=(\d+)\nnum_tree_per_iteration=\1\nlabel_index=0\nmax_feature_idx=(\d+)\n"
    r"objective=(?:regression|regression_l1|binary sigmoid:1|multiclass num_class:\1)\n"
    r"feature_names=[\w ]+\nfeature_infos=[-+:.\w \[\]]+\n"
)
_AT_SPLITS = ("split_feature", "split_gain", "threshold", "decision_type", "left_child", "right_child")
_AT_SPLITS_TOO = ("internal_value", "internal_weight", "internal_count")
_AT_LEAVES = ("leaf_value", "leaf_weight", "leaf_count")
_OF_A_TREE = ("Tree", "num_leaves", "num_cat", "is_linear", "shrinkage")
_XGBOOST_OBJECTIVES = ("binary:logistic", "multi:softprob", "reg:squarederror", "reg:absoluteerror")
_AT_NODES = ("left_children", "right_children", "parents", "split_indices", "split_conditions", "split_type")
_AT_NODES_TOO = ("default_left", "base_weights", "loss_changes", "sum_hessian")


def _check_trees(roots: np.ndarray, children: np.ndarray, features: np.ndarray, columns: int) -> None:
    """`children` has two for each node, or -1. Each node must be reached once at most, and at a bounded depth."""
    need(0 < len(roots) <= _MOST_TREES, "a model has no trees, or too many")
    need(bool(((features >= 0) & (features < columns)).all()), "a tree reads a column that there isn't")
    reached = np.concatenate([roots, children[children != -1]])
    need(0 <= reached.min() <= reached.max() < len(children), "a tree has a branch that leads nowhere")
    need(np.bincount(reached).max() == 1, "a tree's branches meet or go round")
    level = roots
    for _ in range(_MOST_LEVELS):
        level = children[level].ravel()
        if not len(level := level[level != -1]):
            return
    need(False, "a tree is too deep")


def _check_apart(trees: Sequence[tuple[list[int], list[int], list[int]]], columns: int) -> None:
    """Trees that each count their nodes from 0: their left and right children, and their features."""
    need(
        all(-1 <= min(side) <= max(side) < len(side) for tree in trees for side in tree[:2]),
        "a tree has a branch that leads nowhere",
    )
    sizes = np.array([len(tree[0]) for tree in trees], int)
    left, right, features = (np.array([x for tree in trees for x in tree[part]], int) for part in range(3))
    roots, children = np.cumsum(sizes) - sizes, np.column_stack([left, right])
    _check_trees(roots, np.where(children < 0, -1, children + roots.repeat(sizes)[:, None]), features, columns)


def _outputs(classes: int) -> int:
    return classes if classes > 2 else 1


def vetted_lightgbm(data: bytes, columns: int, classes: int) -> bytes:
    """Without the trees' sizes in bytes, which new line ends would falsify, and the settings of training."""
    text, end, _ = data.decode().replace("\r\n", "\n").partition("\nend of trees\n")
    head = _LIGHTGBM_HEAD.match(text)
    need(bool(end and head), "a LightGBM model is cut short, or of a kind that Featwright doesn't write")
    assert head
    need((int(head[1]), int(head[2]) + 1) == (_outputs(classes), columns), "a model doesn't fit its features")
    blocks, trees = [block.strip("\n") for block in re.split("\n(?=Tree=)", text)[1:]], []
    for block in blocks:
        pairs = [line.split("=") for line in block.split("\n")]
        need(
            sorted(key for key, _ in pairs) == sorted(_AT_SPLITS + _AT_SPLITS_TOO + _AT_LEAVES + _OF_A_TREE),
            "a tree lacks a part",
        )
        need(all(_NUMBERS.fullmatch(values) for _, values in pairs), "a tree holds something other than numbers")
        tree = {key: values.split() for key, values in pairs}
        leaves = int(*tree["num_leaves"])
        sizes = dict.fromkeys(_AT_SPLITS + _AT_SPLITS_TOO, leaves - 1) | dict.fromkeys(_AT_LEAVES, leaves)
        sizes |= {"leaf_weight": 0} if leaves == 1 and not tree["leaf_weight"] else {}
        need(
            leaves > 0 and all(len(values) == sizes.get(key, 1) for key, values in tree.items()), "a tree is cut short"
        )
        by_category = any(int(kind) % 2 for kind in tree["decision_type"])
        need(tree["num_cat"] == tree["is_linear"] == ["0"] and not by_category, "a tree is of an unknown kind")
        # It writes leaf i as ~i. Here the leaves follow the splits.
        left, right = (
            [(c if c < leaves - 1 else 2 * leaves) if c >= 0 else leaves - 1 + ~c for c in map(int, tree[side])]
            + [-1] * leaves
            for side in ("left_child", "right_child")
        )
        trees.append((left, right, list(map(int, tree["split_feature"]))))
    need(len(trees) % _outputs(classes) == 0, "a class lacks a tree")
    _check_apart(trees, columns)
    return (head[0] + "".join(f"\n{block}\n\n" for block in blocks) + end).encode()


def vetted_xgboost(data: bytes, columns: int, classes: int) -> bytes:
    """Written anew, so that its parser can't find anything in the text that Python's didn't."""
    content, outputs = json.loads(data), _outputs(classes)
    learner = content["learner"]
    shape, model = learner["learner_model_param"], learner["gradient_booster"]["model"]
    trees = model["trees"]
    need(
        content.keys() == {"learner", "version"}
        and learner["gradient_booster"]["name"] == "gbtree"
        and learner["objective"]["name"] in _XGBOOST_OBJECTIVES
        and not any(model.get("cats", {}).values())
        and not (learner["feature_names"] or learner["feature_types"] or learner["attributes"]),
        "an XGBoost model is of a kind that Featwright doesn't write",
    )
    class_counts = (
        shape["num_class"],
        *(
            part["num_class"]
            for part in learner["objective"].values()
            if isinstance(part, dict) and "num_class" in part
        ),
    )
    need(
        (shape["num_feature"], shape["num_target"]) == (str(columns), "1")
        and set(class_counts) == {str(classes if classes > 2 else 0)},
        "a model doesn't fit its features",
    )
    need(
        model["gbtree_model_param"] == {"num_parallel_tree": "1", "num_trees": str(len(trees))}
        and model["tree_info"] == list(range(outputs)) * (len(trees) // outputs)
        and model["iteration_indptr"] == list(range(0, len(trees) + 1, outputs))
        and [tree["id"] for tree in trees] == list(range(len(model["tree_info"]))),
        "a model's trees are miscounted",
    )
    for tree in trees:
        left, right, parents = tree["left_children"], tree["right_children"], tree["parents"]
        stated = {"num_deleted": "0", "num_feature": str(columns), "num_nodes": str(len(left)), "size_leaf_vector": "1"}
        need(
            tree["tree_param"] == stated and all(len(tree[key]) == len(left) for key in _AT_NODES + _AT_NODES_TOO),
            "a tree is cut short",
        )
        need(
            not any(tree["split_type"]) and not any(tree[key] for key in tree if key.startswith("categories")),
            "a tree is of an unknown kind",
        )
        splits = [(node, a, b) for node, (a, b) in enumerate(zip(left, right, strict=True)) if (a, b) != (-1, -1)]
        need(
            parents[0] in (-1, 2**31 - 1)
            and len(left) == 2 * len(splits) + 1
            and all(node < a == b - 1 and parents[a] == parents[b] == node for node, a, b in splits),
            "a tree's branches meet or go round",
        )
    _check_apart([(tree["left_children"], tree["right_children"], tree["split_indices"]) for tree in trees], columns)
    return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def vetted_forest(data: bytes, columns: int, classes: int) -> bytes:
    try:
        limits.check_unpacked(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), len(data))
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError) as error:
        raise ValueError(f"a forest can't be unpacked: {error}") from None
    roots, children, nodes = arrays["roots"], arrays["children"], len(arrays["feature"])
    layout = {
        "roots": ("i", (min(len(roots), _MOST_FOREST_TREES),)),
        "feature": ("i", (nodes,)),
        "threshold": ("f", (nodes,)),
        "gap_side": ("b", (nodes,)),
        "children": ("i", (nodes, 2)),
        "value": ("f", (nodes, max(classes, 1))),
    }
    need(
        {name: (array.dtype.kind, array.shape) for name, array in arrays.items()} == layout,
        "a forest's parts don't fit together",
    )
    own = np.arange(nodes)[:, None]
    leaf = (children == own).all(axis=1, keepdims=True)
    need(bool((leaf | (children > own)).all()), "a tree's branches meet or go round")
    _check_trees(roots, np.where(leaf, -1, children), arrays["feature"], columns)
    return data
