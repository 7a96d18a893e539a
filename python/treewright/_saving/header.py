"""The JSON header of a saved model, and a reader for each format. See docs/file-format.md."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from treewright import _checks


@dataclass(frozen=True)
class Header:
    """Today's header. Each format's reader brings its own up to this."""

    family: str
    schema: dict[str, Any]
    learner: str
    settings: dict[str, Any]
    n_rows: int
    n_dropped: int
    facts: dict[str, Any]

    def __post_init__(self) -> None:
        _checks.whole("n_rows", self.n_rows, 1, 2**63)
        _checks.whole("n_dropped", self.n_dropped, 0, 2**63)
        if [type(self.learner), type(self.settings), type(self.facts)] != [str, dict, dict]:
            raise TypeError("the fit is not described properly")

    def to_json(self) -> dict[str, Any]:
        fit = asdict(self)
        return {"family": fit.pop("family"), "schema": fit.pop("schema"), "fit": fit}


_FORMAT_1_BAGGING = "n_trees min_samples_leaf max_depth criterion sample_fraction replace seed"
# The keywords that every file of format 1 holds. This never changes: a keyword added since has
# `in_older_files` in its declaration.
FORMAT_1_KEYWORDS = {
    "tree": "mincut minsize mindev",
    "cart": "criterion cp min_samples_split min_samples_leaf max_depth max_leaves"
    " min_impurity_decrease priors loss",
    "c45": "confidence min_samples_leaf prune",
    "id3": "max_depth",
    "member": "",
    "bagging": _FORMAT_1_BAGGING,
    "forest": f"{_FORMAT_1_BAGGING} max_features",
    "boost": "loss quantile n_trees learning_rate max_leaves max_depth min_samples_leaf l2"
    " subsample max_bins patience seed monotone validation",
    "bart": "n_trees n_draws burn_in n_chains thin base power k sigma_df sigma_quantile"
    " sigma_guess max_bins seed",
}


def _read_format_2(saved: Any) -> Header:
    return Header(saved["family"], saved["schema"], **saved["fit"])


def _read_format_1(saved: Any) -> Header:
    header = _read_format_2(saved)
    if absent := set(FORMAT_1_KEYWORDS[header.learner].split()) - header.settings.keys():
        raise ValueError(f"{min(absent)!r} is missing")
    if header.learner == "bagging":
        # It was always the number of predictors, and is no keyword of `bagging`.
        header.settings.pop("max_features", None)
    return header


READERS: dict[int, Callable[[Any], Header]] = {
    1: _read_format_1,
    2: _read_format_2,
    3: _read_format_2,
}
