"""An estimator's parameters, from its learner's settings, for Python and for type checkers."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

from treewright._models.base import Model
from treewright._settings.base import Settings
from treewright.sklearn._base import Estimator

EstimatorT = TypeVar("EstimatorT", bound=Estimator)


# Type checkers cannot follow `wraps`, so they are told that an estimator inherits those fields.
if TYPE_CHECKING:
    from treewright._settings.bart import BartSettings
    from treewright._settings.boost import BoostSettings
    from treewright._settings.cart import CartSettings
    from treewright._settings.forest import ForestSettings
    from treewright._settings.quinlan import C45Settings

    @dataclass(frozen=True, kw_only=True)
    class _Plain:
        task: Any = field(init=False)
        weights: Any = field(init=False)
        exposure: Any = field(init=False)

    @dataclass(frozen=True, kw_only=True)
    class _Random(_Plain):
        seed: Any = field(init=False)
        progress: Any = field(init=False)
        groups: Any = field(init=False)
        time: Any = field(init=False)
        random_state: Any = None

    class Cart(_Plain, CartSettings): ...

    class C45(_Plain, C45Settings): ...

    class Forest(_Random, ForestSettings): ...

    class Boost(_Random, BoostSettings): ...

    class Bart(_Random, BartSettings): ...

else:
    Cart = C45 = Forest = Boost = Bart = object


@dataclass_transform(kw_only_default=True, eq_default=False, frozen_default=True)
def wraps(
    learner: Callable[..., Model], settings: type[Settings]
) -> Callable[[type[EstimatorT]], type[EstimatorT]]:
    """Adds each setting that suits an estimator's task to the parameters that it declares."""

    def decorate(estimator: type[EstimatorT]) -> type[EstimatorT]:
        task = estimator._task  # noqa: SLF001
        parameters: dict[str, tuple[Any, Any]] = {
            each.name: (each.type, each.default)
            for each in settings.saved_fields()
            if each.metadata["only_for"] in (None, task)
        }
        for name, kind in inspect.get_annotations(estimator).items():
            parameters[name] = kind, getattr(estimator, name)
        if parameters.pop("seed", None):
            parameters["random_state"] = Any, None
        parameters["n_jobs"] = int | None, None
        estimator.__annotations__ = {name: kind for name, (kind, _) in parameters.items()}
        # The class keeps the defaults, which serve for a pickle that is older than a parameter.
        members = {name: default for name, (_, default) in parameters.items()}
        for name, value in (members | {"_learner": staticmethod(learner)}).items():
            setattr(estimator, name, value)
        return dataclass(kw_only=True, repr=False, eq=False)(estimator)

    return decorate
