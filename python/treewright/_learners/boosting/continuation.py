"""Adding trees to a fitted model, whose columns, levels and loss the new ones must share."""

from dataclasses import replace
from typing import Any

from treewright._data import formula as formulas
from treewright._data.arguments import terms_in
from treewright._data.reading import Source
from treewright._data.schema import Schema
from treewright._data.training import Prepared, prepare_again
from treewright._fitted.boost import FittedBoosting
from treewright._fitted.record import record_of
from treewright._fitted.settings.boost import BoostSettings
from treewright._fitted.settings.losses import LOSSES
from treewright._models.boosting import Boosting


def continuing(given: BoostSettings) -> tuple[BoostSettings, FittedBoosting | None]:
    """The settings, with the loss of `init` unless they name one, and that model's record."""
    if given.init is None:
        return given, None
    if not isinstance(given.init, Boosting):
        raise TypeError(f"init must be a fitted Boosting, not {type(given.init).__name__}")
    init = record_of(given.init)
    if given.loss_name is None:
        names = filter(None, ("loss", init.loss.parameter))
        return replace(given, **{name: getattr(init.settings, name) for name in names}), init
    if (link := LOSSES[given.loss_name].link) != init.link:
        raise ValueError(
            f"init has the {init.link} link, but loss={given.loss_name!r} has the {link} link"
        )
    return given, init


def prepare_as(schema: Schema, formula: Any, data: Any, weights: Any) -> Prepared:
    schema = replace(schema, weights_column=weights if isinstance(weights, str) else None)
    if not isinstance(formula, str):
        return prepare_again(schema, formula, data, weights, None)
    parsed, source = formulas.parse(formula), Source(data)
    terms = [parsed.response, *terms_in(source, parsed, schema.weights_column)]
    known = [
        formulas.Term(each.column, each.transform) for each in (schema.response, *schema.predictors)
    ]
    if set(terms[1:]) != set(known[1:]) or (schema.response_is_named and terms[0] != known[0]):
        other = min(set(terms) ^ set(known) or terms, key=str).column
        raise ValueError(
            f"the formula must have the response and predictors of init, but differs in {other!r}"
        )
    return prepare_again(schema, source, parsed.response.column, weights, None)
