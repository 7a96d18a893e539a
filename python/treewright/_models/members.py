"""An ensemble's trees, each made a `Tree` only when asked for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, overload

from treewright._data.variable import Variable
from treewright._models.base import Fit, Model
from treewright._models.tree import Tree


class MemberTrees(Sequence[Tree]):
    def __init__(self, model: Model[Any]) -> None:
        self._model = model
        self._sum = model._engine

    def __len__(self) -> int:
        return int(self._sum.n_terms)

    def __repr__(self) -> str:
        return f"<{len(self)} trees>"

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no tree {index}; the model has {len(self)}")
        engine, _, output = self._sum.term(index % len(self))
        schema = self._model._schema
        if output is not None and schema.n_classes:
            # The member adds to a score; it does not name a class.
            score = Variable(f"score for {schema.response.name}", None, "number")
            schema = replace(schema, response=score, response_is_named=False)
        fit = Fit("member", {}, max(1, engine.node(0).rows), self._model.n_dropped)
        return Tree(engine, schema, fit, self._model._n_jobs)
