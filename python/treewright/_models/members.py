"""An ensemble's trees, each made a `Tree` only when asked for."""

from collections.abc import Sequence
from typing import overload

from treewright._fitted.record import Facade, record_of
from treewright._fitted.tree import FittedTree
from treewright._models.tree import Tree


class MemberTrees(Sequence[Tree]):
    def __init__(self, ensemble: Facade) -> None:
        # The model and not its record, since only the model pickles.
        self._ensemble = ensemble

    def __len__(self) -> int:
        return record_of(self._ensemble).engine.n_terms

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
        return Tree(FittedTree.member_of(record_of(self._ensemble), index % len(self)))
