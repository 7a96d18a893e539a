"""Adding trees to a fitted model, whose columns, levels and loss the new ones must share."""

from dataclasses import replace
from typing import Any

from treewright._data import formula as formulas
from treewright._data.arguments import terms_in
from treewright._data.outcome import Event, Outcome
from treewright._data.reading import Source
from treewright._data.schema import Schema
from treewright._data.training import Prepared, prepare_again
from treewright._fitted.boost import FittedBoosting
from treewright._fitted.record import record_of
from treewright._models.boosting import Boosting
from treewright._settings.boost import BoostSettings
from treewright._settings.losses import LOSSES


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


def prepare_as(schema: Schema, formula: Any, data: Any, weights: Any, exposure: Any) -> Prepared:
    if (exposure is None) != (schema.exposure is None):
        has = "no" if schema.exposure is None else "an"
        raise ValueError(f"init was fitted with {has} exposure, and so must its new trees be")
    if schema.exposure is not None:
        column = exposure if isinstance(exposure, str) else None
        schema = replace(schema, exposure=replace(schema.exposure, column=column))
    schema = replace(schema, weights_column=weights if isinstance(weights, str) else None)
    if not isinstance(formula, str):
        return prepare_again(schema, formula, data, weights, None, exposure=exposure)
    parsed, source = formulas.parse(formula), Source(data)
    terms = [
        parsed.response,
        *terms_in(source, parsed, schema.weights_column, schema.exposure_column),
    ]
    known = [
        formulas.Term(each.column, each.transform) for each in (schema.response, *schema.predictors)
    ]
    if set(terms[1:]) != set(known[1:]) or (schema.response_is_named and terms[0] != known[0]):
        other = min(set(terms) ^ set(known) or terms, key=str).column
        raise ValueError(
            f"the formula must have the response and predictors of init, but differs in {other!r}"
        )
    event, own = Event.of(parsed), schema.event
    if (event is None) != (own is None):
        raise ValueError(
            "the formula must have Surv(time, event) if that of init had, and only then"
        )
    if not schema.response_is_named and own is None:
        # As after an import. The new model then finds its response in other tables.
        response = replace(schema.response, column=terms[0].column, transform=terms[0].transform)
        schema = replace(schema, response=response, response_is_named=True)
    truth: Any = parsed.response.column
    if event is not None and own is not None:
        events = source.read(event.column)
        truth = Outcome(source.read(truth), events)
        # A batch of ones alone is coded as the first rows were.
        is_alike = (event.column, event.is_compared, own.is_compared) == (own.column, False, False)
        schema = replace(schema, event=own if is_alike else event.settled(events))
    return prepare_again(schema, source, truth, weights, None, exposure=exposure)
