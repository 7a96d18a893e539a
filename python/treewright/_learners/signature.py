"""Gives a learner the fields of its settings as keywords, for Python and for type checkers."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

from treewright import _checks
from treewright._settings.base import USE_ANOTHER_LEARNER, Settings

P = ParamSpec("P")
SettingsT = TypeVar("SettingsT", bound=Settings)
ModelT = TypeVar("ModelT", covariant=True)

# Every learner lists these last, whichever base class declares them.
_SHARED = (
    "task",
    "positive",
    "exposure",
    "weights",
    "groups",
    "time",
    "seed",
    "n_jobs",
    "progress",
)
# What scikit-learn, LightGBM and R call our keywords, where the spelling gives no hint.
_ELSEWHERE = {
    "n_estimators": "n_trees",
    "num_leaves": "max_leaves",
    "random_state": "seed",
    "sample_weight": "weights",
    "class_weight": "weights",
    "objective": "loss",
    "eval_set": "validation",
    "early_stopping_rounds": "patience",
    "reg_lambda": "l2",
    "pos_label": "positive",
    "mtry": "max_features",
}
_LAST = {name: at for at, name in enumerate(_SHARED)}


class LearnerFunction(Protocol[P, ModelT]):
    __name__: str

    def __call__(self, formula: Any, data: Any, *args: P.args, **kwargs: P.kwargs) -> ModelT: ...


def learner(
    settings_type: Callable[P, SettingsT],
) -> Callable[[Callable[[Any, Any, SettingsT], ModelT]], LearnerFunction[P, ModelT]]:
    """Turns `fit(formula, data, settings)` into `fit(formula, data, **keywords)`."""
    keywords = inspect.signature(settings_type).parameters

    def decorate(fit: Callable[[Any, Any, SettingsT], ModelT]) -> Any:
        build: Callable[..., SettingsT] = settings_type

        @functools.wraps(fit)
        def call(formula: Any, data: Any, **given: Any) -> ModelT:
            if unknown := given.keys() - keywords.keys():
                if "exposure" in unknown:
                    raise TypeError(f"{fit.__name__} takes no exposure; {USE_ANOTHER_LEARNER}")
                name = min(unknown)
                hint = _checks.nearest(_ELSEWHERE.get(name, name), keywords)
                raise TypeError(
                    f"{fit.__name__}() got an unexpected keyword argument {name!r}{hint}"
                )
            return fit(formula, data, build(**given))

        own = inspect.signature(fit)
        ordered = sorted(keywords.values(), key=lambda each: _LAST.get(each.name, -1))
        parameters = [*list(own.parameters.values())[:2], *ordered]
        vars(call)["__signature__"] = own.replace(parameters=parameters)
        # Or tools that unwrap a function, as the manual's does, would show the signature of `fit`.
        del vars(call)["__wrapped__"]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__annotations__["return"] = own.return_annotation
        return call

    return decorate
