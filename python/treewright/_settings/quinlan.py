"""The keywords of `c45` and `id3`."""

from dataclasses import dataclass

from treewright._checks import flag, limit, optional_limit, real
from treewright._settings.base import setting
from treewright._settings.single import SingleTreeSettings, TreeStyle


@dataclass(frozen=True, kw_only=True)
class C45Settings(SingleTreeSettings):
    learner = "c45"
    style = TreeStyle(listing="c45", divides_rows=True)

    confidence: float = setting(0.25, real, above=0, most=0.5)
    min_samples_leaf: int = setting(2, limit, least=1)
    prune: bool = setting(True, flag)


@dataclass(frozen=True, kw_only=True)
class Id3Settings(SingleTreeSettings):
    learner = "id3"
    style = TreeStyle(listing="id3", divides_rows=True)

    max_depth: int | None = setting(None, optional_limit)
