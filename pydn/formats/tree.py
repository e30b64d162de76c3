"""The .tree file: a hierarchy of classes, in which each set of siblings is one softmax."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError
from pydn.files.text import excerpt, read_lines

ROOT = -1

_NODE = re.compile(r"(.*\S)\s+(-1|[0-9]{1,9})")


@dataclass(frozen=True, eq=False)
class Tree:
    """A hierarchy of classes. Nodes are numbered by their line, and a parent comes before its children."""

    names: list[str]
    parents: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def group_starts(self) -> NDArray[np.intp]:
        """The first node of each softmax group: a run of neighbours with one parent."""
        return np.flatnonzero(np.diff(self.parents, prepend=ROOT - 1))

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """For each node, the number of its softmax group."""
        return np.searchsorted(self.group_starts, np.arange(len(self)), side="right") - 1

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(len(self)), self.parents)

    def lineage(self, node: int) -> list[int]:
        """Return a node and its ancestors, from the node upwards."""
        nodes = []
        while node != ROOT:
            nodes.append(node)
            node = int(self.parents[node])
        return nodes

    def path_probabilities(self, conditional: NDArray[np.floating]) -> NDArray[np.floating]:
        """Multiply each node's probability given its parent, on the last axis, by those of its ancestors."""
        result = conditional.copy()
        for nodes in self._generations[1:]:
            result[..., nodes] *= result[..., self.parents[nodes]]
        return result

    @cached_property
    def _generations(self) -> list[NDArray[np.intp]]:
        """The nodes at each depth, from the roots down."""
        depths = np.zeros(len(self), np.intp)
        for node, parent in enumerate(self.parents):
            depths[node] = 0 if parent == ROOT else depths[parent] + 1
        return [np.flatnonzero(depths == depth) for depth in range(depths.max() + 1)]


def read_tree(path: Path) -> Tree:
    """Read a file that has a name and its parent's number on each line."""
    names: list[str] = []
    parents: list[int] = []
    for number, text in read_lines(path, "a tree file"):
        node = _NODE.fullmatch(text)
        if not node:
            cause = f"expected a name and its parent's number, but found {excerpt(text)}"
            raise PydnError(cause, path=path, line=number)
        if int(node[2]) >= len(names):
            cause = f"node {len(names)} has parent {node[2]}, but a parent must come before its children"
            fix = "Nodes count from 0, and a root's parent is -1."
            raise PydnError(cause, path=path, line=number, fix=fix)
        names.append(node[1])
        parents.append(int(node[2]))
    if not names:
        raise PydnError("this tree file is empty", path=path, fix="Write `name parent` on each line.")
    return Tree(names, np.array(parents, np.intp))
