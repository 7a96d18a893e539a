"""The keywords of `bagging` and `forest`."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from treewright._checks import choice, flag, optional_limit, real, whole
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._settings.base import ForAnyResponse, Grouped, Seeded, optional, setting
from treewright._settings.criterion import criterion_for
from treewright._settings.features import MaxFeatures, check_max_features, count_features


@dataclass(frozen=True, kw_only=True)
class BaggingSettings(Seeded, Grouped, ForAnyResponse):
    learner = "bagging"

    n_trees: int = setting(500, whole, least=1)
    min_samples_leaf: int | None = setting(None, optional_limit, least=1)
    max_depth: int | None = setting(None, optional_limit)
    criterion: str | None = setting(None)
    sample_fraction: float = setting(1.0, real, above=0, most=1)
    replace: bool = setting(True, flag)
    smoothing: float | None = setting(
        None, optional(real), least=0, most=0.5, only_for="classification", in_older_files=0.0
    )

    def features_per_split(self, schema: Schema) -> int:
        return len(schema.predictors)

    def for_engine(self, schema: Schema) -> dict[str, Any]:
        """What is still to be chosen has the textbook's value, from which the pilot starts."""
        return self.saved() | {
            # Of the log-rank scores, which the engine works out at each node.
            "criterion": "squared_error" if self.criterion == "logrank" else self.criterion,
            "max_features": self.features_per_split(schema),
            "min_samples_leaf": self.min_samples_leaf or 1,
            "smoothing": self.smoothing or 0.0,
            "ordered_factors": schema.ordered_factors,
        }

    def with_chosen_leaf(self, size: int, schema: Schema, n_rows: int) -> Self:
        """Unless it was given, the smoothing is that of one more row spread over the classes."""
        default = 1 / (n_rows + 1) if schema.n_classes else 0.0
        smoothing = default if self.smoothing is None else self.smoothing
        return dataclasses.replace(self, min_samples_leaf=size, smoothing=smoothing)

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        if self.smoothing and not schema.n_classes:
            raise ValueError(f"smoothing is for classes, but {schema.response.name!r} is a number")
        settled: dict[str, Any] = {"criterion": self._criterion_for(schema)}
        if self.min_samples_leaf is not None and self.smoothing is None:
            settled["smoothing"] = 0.0
        return settled

    def _criterion_for(self, schema: Schema) -> str:
        if schema.kind is ResponseKind.SURVIVAL:
            return choice("criterion for survival", self.criterion or "logrank", ["logrank"])
        return criterion_for(schema, self.criterion)


@dataclass(frozen=True, kw_only=True)
class ForestSettings(BaggingSettings):
    learner = "forest"

    max_features: MaxFeatures | None = setting(None, optional(check_max_features))

    def features_per_split(self, schema: Schema) -> int:
        width = len(schema.predictors)
        default: MaxFeatures = 1 / 3 if schema.kind.task == "regression" else "sqrt"
        return count_features(self.max_features or default, width)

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
