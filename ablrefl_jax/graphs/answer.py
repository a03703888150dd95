"""The answer for a graph, in its own names for the nodes."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from ablrefl_jax.answers.answer import Answer, Case, Mark
from ablrefl_jax.formats.graphs.graph import Graph

_MOST_NODES_DRAWN = 80


@dataclass(frozen=True)
class SetAnswer(Answer):
    graph: Graph

    def record(self) -> dict[str, Any]:
        sets = self.found.solution, self.found.intuition, self.found.flagged
        names = ([self.graph.names[i] for i in np.flatnonzero(x == 1).tolist()] for x in sets)
        fields = self._common_keys(*names)
        size = len(fields["solution"]) if self.solved else None
        return fields | {"objective": size, "bound": int(self.found.bound)}

    def text(self, number: int) -> str:
        """Two lines about the answer, then the nodes on a line of their own."""
        fields, title = self.record(), f"Graph {number} ({self._size}): {self.status}"
        counts = len(fields["intuition"]), len(fields["flagged"])
        proposed = "The network proposed {:,}, flagged {:,}".format(*counts)
        if not self.solved:
            return f"{title}.\n{proposed}, and left a conflict unflagged.\n"
        size = f"{fields['objective']:,} node{'s' * (fields['objective'] != 1)}"
        bound = "" if self.status == "optimal" else f"; no set has more than {fields['bound']:,}"
        nodes = " ".join(map(_spelled, fields["solution"]))
        return f"{title}, {size}{bound}.\n{proposed}; {self.calls_in_words}.\n{nodes}\n"

    def case(self) -> Case | None:
        if not 0 < len(self.graph.names) <= _MOST_NODES_DRAWN:
            return None
        proposed, found = self.found.intuition == 1, self.found.solution == 1

        def panel(chosen: Any, marked: Any, look: str) -> list[Mark]:
            looks = ("chosen" * x + f" {look}" * y for x, y in np.c_[chosen, marked].tolist())
            return list(map(Mark, self.graph.names, looks))

        flags = panel(proposed, self.found.flagged, "flagged")
        panels = {f"Intuition ({proposed.sum()}) and flags": flags}
        if self.solved:
            panels[f"Solution ({found.sum()})"] = panel(found, proposed ^ found, "repaired")
        graph = nx.from_scipy_sparse_array(self.graph.adjacency)
        lay_out = nx.kamada_kawai_layout if nx.is_connected(graph) else nx.circular_layout
        places = np.array(list(lay_out(graph).values()))
        places -= places.min(0)
        places = 2 * places / places.max(0, initial=1e-9) - 1  # a long chain gets the whole height
        return Case([self._size], panels, places=places.round(3).tolist(), edges=list(graph.edges))

    @property
    def _size(self) -> str:
        return f"{len(self.graph.names):,} nodes, {self.graph.adjacency.nnz // 2:,} edges"


def _spelled(name: object) -> str:
    """In quotes, if it could otherwise be taken for two names or would steer the terminal."""
    text = str(name)
    return text if text.isprintable() and " " not in text else repr(text)
