"""Exact path-dependent TreeSHAP for shallow trees, by table look-up.

A leaf's share of a row's SHAP values depends only on which way the row goes at each split above that leaf. So for
every leaf and each of the 2^depth ways, the share is worked out once; explaining a row is then a sum of table rows.

With z the share of training rows and o the indicator of this row following the leaf's path on a feature, a leaf of
value v gives feature i:  v (o_i - z_i) times the integral over t in [0, 1] of prod_{j != i} (z_j (1 - t) + o_j t).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

MAX_DEPTH = 6
"""Tables double with each level; past this the libraries' own algorithm is faster."""
TREES_A_TABLE = 50
ROWS_A_BLOCK = 4096


class Tree(NamedTuple):
    """Arrays by node, with the root first. A row goes left when its value is at most the threshold."""

    left: np.ndarray
    """-1 at a leaf."""
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    cover: np.ndarray


def tree_shap(trees: Sequence[Tree], values: np.ndarray) -> np.ndarray | None:
    """Rows by (features + 1), the last column being the base value; None if the trees are too deep for tables."""
    result = np.zeros((len(values), values.shape[1] + 1))
    for start in range(0, len(trees), TREES_A_TABLE):
        forest, roots = _join(trees[start : start + TREES_A_TABLE])
        leaves, nodes, children = _paths(forest, roots)
        if nodes.shape[1] > MAX_DEPTH:
            return None
        shares = np.where(nodes >= 0, forest.cover[children] / forest.cover[nodes], 1)
        result[:, -1] += (forest.value[leaves] * shares.prod(1)).sum()
        if nodes.shape[1]:
            table, group_nodes = _table(forest, leaves, nodes, children, shares)
            _add_rows(result[:, :-1], forest, table, group_nodes, values)
    return result


def _join(trees: Sequence[Tree]) -> tuple[Tree, np.ndarray]:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    forest, offset = Tree(*map(np.concatenate, zip(*trees, strict=True))), np.repeat(roots, sizes)
    is_split = forest.left >= 0
    return forest._replace(left=np.where(is_split, forest.left + offset, -1), right=forest.right + offset), roots


def _paths(forest: Tree, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each leaf, and from the root down the splits above it and the child taken at each; -1 pads short paths."""
    tips, nodes, children = roots, np.empty((len(roots), 0), int), np.empty((len(roots), 0), int)
    while (is_split := forest.left[tips] >= 0).any():
        ended, split = np.flatnonzero(~is_split), np.flatnonzero(is_split)
        path = np.concatenate([ended, split, split])
        parent = np.concatenate([np.full(len(ended), -1), tips[split], tips[split]])
        tips = np.concatenate([tips[ended], forest.left[tips[split]], forest.right[tips[split]]])
        nodes, children = np.column_stack([nodes[path], parent]), np.column_stack([children[path], tips])
    return tips, nodes, children


def _table(
    forest: Tree, leaves: np.ndarray, nodes: np.ndarray, children: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """SHAP values by level and (group, way), and each group's splits. Sibling leaves share a group."""
    depth, real = nodes.shape[1], nodes >= 0
    bits = 1 << np.arange(depth)
    # Splits on one feature count as one player, seated where that feature first appears on the path.
    feature = np.where(real, forest.feature[nodes], -1)
    same = (feature[:, :, None] == feature[:, None, :]) & real[:, :, None]
    seated = same & (same.argmax(2) == np.arange(depth))[:, :, None]
    z = np.where(seated, shares[:, None, :], 1).prod(2).T[:, :, None]
    # As bits, one a level: where each way leaves the leaf's path, and the levels that each player sits at.
    strays = np.arange(2**depth) ^ ((children == forest.left[nodes]) @ bits)[:, None]
    o = strays & np.ascontiguousarray((seated @ bits).T)[:, :, None] == 0

    integral = np.zeros(o.shape)
    for point, weight in zip(*np.polynomial.legendre.leggauss((depth + 1) // 2), strict=True):
        terms = z * (1 - point) / 2 + o * (1 + point) / 2
        integral += weight / 2 * terms.prod(0) / terms
    share = forest.value[leaves, None] * (o - z) * integral

    group_nodes, group = np.unique(nodes, axis=0, return_inverse=True)
    cell = group.reshape(-1, 1) * 2**depth + np.arange(2**depth)
    return np.array([np.bincount(cell.ravel(), level.ravel()) for level in share]), group_nodes


def _add_rows(result: np.ndarray, forest: Tree, table: np.ndarray, group_nodes: np.ndarray, values: np.ndarray) -> None:
    groups, depth = group_nodes.shape
    splits, place = np.unique(group_nodes.max() * (group_nodes < 0) + group_nodes.clip(0), return_inverse=True)
    feature, threshold = forest.feature[splits], forest.threshold[splits, None]
    offsets = np.arange(groups)[:, None] << depth
    shape, each = (values.shape[1], groups), np.arange(groups + 1)
    to_features = [sparse.csc_array((np.ones(groups), feature[at], each), shape) for at in place.T]
    for start in range(0, len(values), ROWS_A_BLOCK):
        block = np.ascontiguousarray(values[start : start + ROWS_A_BLOCK].T)
        goes_left = (block[feature] <= threshold).view(np.uint8)
        way = goes_left[place[:, 0]]
        for level in range(1, depth):
            way += goes_left[place[:, level]] * np.uint8(1 << level)
        picks = way + offsets
        parts = (to_feature @ level.take(picks) for to_feature, level in zip(to_features, table, strict=True))
        result[start : start + ROWS_A_BLOCK] += np.transpose(sum(parts))
