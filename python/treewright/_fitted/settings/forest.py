"""The keywords of `bagging` and `forest`."""

import math
from dataclasses import dataclass
from typing import Any

from treewright._checks import flag, limit, optional_limit, real, whole
from treewright._data.schema import Schema
from treewright._fitted.settings.base import Seeded, Weighted, optional, setting
from treewright._fitted.settings.criterion import criterion_for


@dataclass(frozen=True, kw_only=True)
class BaggingSettings(Seeded, Weighted):
    learner = "bagging"

    n_trees: int = setting(500, whole, least=1)
    min_samples_leaf: int = setting(1, limit, least=1)
    max_depth: int | None = setting(None, optional_limit)
    criterion: str | None = setting(None)
    sample_fraction: float = setting(1.0, real, above=0, most=1)
    replace: bool = setting(True, flag)

    def features_per_split(self, schema: Schema) -> int:
        return len(schema.predictors)

    def for_engine(self, schema: Schema) -> dict[str, Any]:
        return self.saved() | {"max_features": self.features_per_split(schema)}

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        return {"criterion": criterion_for(schema, self.criterion)}


@dataclass(frozen=True, kw_only=True)
class ForestSettings(BaggingSettings):
    learner = "forest"

    max_features: int | None = setting(None)

    def features_per_split(self, schema: Schema) -> int:
        width = len(schema.predictors)
        if self.max_features is None:
            return max(1, math.isqrt(width) if schema.n_classes else width // 3)
        return whole("max_features", self.max_features, 1, width)

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        return super()._for_data(schema) | {"max_features": self.features_per_split(schema)}


@dataclass(frozen=True, kw_only=True)
class ShardedForestSettings(ForestSettings):
    """A forest on a cluster, each of whose trees may learn from one shard of the rows."""

    n_shares: int | None = setting(None, optional(whole), least=1, in_older_files=None)

    def saved(self) -> dict[str, Any]:
        """Without shards, it is the local forest."""
        saved = super().saved()
        if self.n_shares is None:
            del saved["n_shares"]
        return saved
