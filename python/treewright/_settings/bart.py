"""The keywords of `bart`."""

from dataclasses import dataclass
from typing import Any

from treewright._checks import NO_LIMIT, flag, real, whole
from treewright._data.schema import Schema
from treewright._settings.base import Seeded, optional, setting


@dataclass(frozen=True, kw_only=True)
class BartSettings(Seeded):
    learner = "bart"

    n_trees: int = setting(200, whole, least=1)
    n_draws: int = setting(1000, whole, least=1)
    burn_in: int | None = setting(None, optional(whole), most=NO_LIMIT)
    n_chains: int = setting(2, whole, least=1)
    thin: int | None = setting(None, optional(whole), least=1, most=NO_LIMIT)
    informed: bool | None = setting(None, optional(flag), in_older_files=False)
    base: float = setting(0.95, real, above=0, below=1)
    power: float = setting(2.0, real, least=0)
    k: float = setting(2.0, real, least=0.01, most=1e6)
    sigma_df: float = setting(3.0, real, least=0.1, most=1e6, only_for="regression")
    sigma_quantile: float = setting(0.9, real, above=0, below=1, only_for="regression")
    sigma_guess: float | None = setting(None, optional(real), above=0, only_for="regression")
    max_bins: int = setting(255, whole, least=2, most=255)
    drop_wild: bool = setting(True, flag, only_for="regression", in_older_files=False)

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        informed = self.thin is None if self.informed is None else self.informed
        return super()._for_data(schema) | {"informed": informed}

    def for_engine(self) -> dict[str, Any]:
        return self.saved()
