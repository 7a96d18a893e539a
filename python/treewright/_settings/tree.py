"""The keywords of `tree`."""

from dataclasses import dataclass
from typing import Any

from treewright._checks import NO_LIMIT, optional_limit, real
from treewright._data.schema import Schema
from treewright._settings.base import setting
from treewright._settings.single import BinaryTreeSettings, TreeStyle

DEFAULT_MINCUT = 5
DEFAULT_MINSIZE = 10


@dataclass(frozen=True, kw_only=True)
class TreeSettings(BinaryTreeSettings):
    learner = "tree"
    style = TreeStyle(
        listing="tree",
        digits=6,
        class_cost="deviance",
        unusable="incomplete",
        reports_residuals=True,
    )

    mincut: int | None = setting(None, optional_limit, least=1)
    minsize: int | None = setting(None, optional_limit, least=1)
    mindev: float = setting(0.01, real, least=0)

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        mincut, minsize = self.mincut or DEFAULT_MINCUT, self.minsize
        if minsize is None:
            return {"mincut": mincut, "minsize": max(DEFAULT_MINSIZE, 2 * mincut)}
        max_mincut = max(1, minsize // 2)
        if self.mincut is None:
            return {"mincut": min(mincut, max_mincut)}
        if mincut > max_mincut and minsize < NO_LIMIT:
            raise ValueError(
                f"mincut={mincut} needs minsize of at least {2 * mincut}, not {minsize}, since a"
                " split makes two children"
            )
        return {}
