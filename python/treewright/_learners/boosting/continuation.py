"""Adding trees to a fitted model, whose columns, loss and constraints the new ones must share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treewright import _core
from treewright._data import formula as formulas
from treewright._data.arguments import terms_in
from treewright._data.outcome import Event, Outcome
from treewright._data.positive import sign_of
from treewright._data.reading import Source
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.training import Prepared, prepare_again, with_design
from treewright._data.variable import Variable
from treewright._fitted.boost import Baseline, FittedBoosting
from treewright._fitted.record import record_of
from treewright._models.boosting import Boosting
from treewright._saving.engines import from_payload, to_payload
from treewright._settings.boost import BoostSettings
from treewright._settings.interactions import named_lists, predictor_lists
from treewright._settings.losses import LOSSES


def continuing(given: BoostSettings) -> tuple[BoostSettings, FittedBoosting | None]:
    """The settings, with the constraints and any loss of `init`, and that model's record."""
    if given.init is None:
        return given, None
    if not isinstance(given.init, Boosting):
        raise TypeError(f"init must be a fitted Boosting, not {type(given.init).__name__}")
    init = record_of(given.init)
    if given.positive is None:
        given = replace(given, positive=init.settings.positive)
    if isinstance(given.monotone, Mapping | None):
        asked = {str(name): direction for name, direction in (given.monotone or {}).items()}
        turn = sign_of(given.positive, init.schema) * sign_of(init.settings.positive, init.schema)
        kept = {name: turn * each for name, each in (init.settings.monotone or {}).items()}
        _require_monotone(init, kept, asked, sign_of(given.positive, init.schema))
        given = replace(given, monotone=kept | asked)
    if given.interactions is None:
        given = replace(given, interactions=init.settings.interactions)
    elif named_lists(init.schema, given.interactions) != init.settings.interactions:
        _require_within_lists(init, predictor_lists(init.schema, given.interactions))
    if given.loss_name is None:
        names = filter(None, ("loss", init.loss.parameter))
        own = {name for name in ("delta",) if getattr(given, name) is not None}
        return replace(given, **{x: getattr(init.settings, x) for x in names if x not in own}), init
    if (link := LOSSES[given.loss_name].link) != init.link:
        raise ValueError(
            f"init has the {init.link} link, but loss={given.loss_name!r} has the {link} link"
        )
    return given, init


def _require_within_lists(init: FittedBoosting, lists: list[list[int]]) -> None:
    """New trees cannot undo an interaction, so each old path must stay within one list."""
    names, sets = init.schema.names, list(map(frozenset, lists))
    inputs = [(at,) for at in range(len(names))] + [each.inputs for each in init.schema.derived]
    for index in range(init.engine.n_terms):
        tree, paths = init.engine.term(index)[0], {0: frozenset[int]()}
        for position in range(tree.n_nodes):
            node = tree.node(position)
            if node.split is None:
                continue
            path = paths[position].union(inputs[node.split.test.column])
            if not any(path <= each for each in sets):
                raise ValueError(
                    f"interactions: a tree of init combines"
                    f" {', '.join(repr(names[at]) for at in sorted(path))}, and added trees cannot"
                    " mend that; fit init with the constraint too"
                )
            paths |= dict.fromkeys(node.children, path)


def _require_monotone(
    init: FittedBoosting, kept: Mapping[str, int], asked: Mapping[str, Any], positive_sign: int
) -> None:
    """New trees cannot mend an old one, so each of those must keep the constraints by itself."""
    names = init.schema.names
    new = {
        column: positive_sign * asked[name]
        for column, name in enumerate(names)
        if asked.get(name) in (1, -1) and kept.get(name) != asked[name]
    }
    for derived in init.schema.derived:
        if inputs := new.keys() & derived.inputs:
            raise ValueError(
                f"monotone: init derives {derived.name!r} from {names[min(inputs)]!r}, and added"
                " trees cannot mend that; fit init with the constraint too"
            )
    for index in range(init.engine.n_terms if new else 0):
        tree, _, output = init.engine.term(index)
        sign = 1 if (output or 0) + 1 == init.engine.n_outputs else -1
        if (column := _first_broken(tree, new, sign)) is not None:
            raise ValueError(
                f"monotone: the trees of init are not monotone in {names[column]!r}, and added"
                " trees cannot mend that; fit init with the constraint too"
            )


def _first_broken(tree: _core.Tree, directions: Mapping[int, int], sign: int) -> int | None:
    """A column with a split whose two sides' leaves overlap against its direction."""
    ranges: dict[int, tuple[float, float]] = {}
    for position in reversed(range(tree.n_nodes)):
        node = tree.node(position)
        if node.split is None:
            ranges[position] = node.value, node.value
            continue
        test, (left, right) = node.split.test, (ranges[child] for child in node.children)
        ranges[position] = min(left[0], right[0]), max(left[1], right[1])
        if test.column in directions and test.kind != "present":
            is_rising = (sign * directions[test.column] > 0) != test.flipped
            if (left[1] > right[0]) if is_rising else (right[1] > left[0]):
                return test.column
    return None


def prepare_as(schema: Schema, formula: Any, data: Any, given: BoostSettings) -> Prepared:
    """The rows as `init` codes them, but with any new levels after those that it knows."""
    weights, exposure = given.weights, given.exposure
    if (exposure is None) == (schema.kind is ResponseKind.RATES):
        has = "an" if exposure is None else "no"
        raise ValueError(f"init was fitted with {has} exposure, and so must its new trees be")
    if schema.exposure is not None:
        column = exposure if isinstance(exposure, str) else None
        schema = replace(schema, exposure=replace(schema.exposure, column=column))
    named = {"weights_column": weights, "groups_column": given.groups, "time_column": given.time}
    columns: dict[str, Any] = {key: x if isinstance(x, str) else None for key, x in named.items()}
    schema = replace(schema, **columns)
    if isinstance(formula, str):
        source = Source(data)
        schema, truth = _by_formula(schema, formulas.parse(formula), source)
    else:
        source, truth = schema.source(formula), data
    source.require(schema.columns)
    schema = replace(
        schema, predictors=tuple(_with_new_levels(x, source) for x in schema.predictors)
    )
    schema = replace(schema, derived=tuple(x.with_levels(schema.levels) for x in schema.derived))
    prepared = prepare_again(schema, source, truth, weights, None, exposure=exposure)
    if prepared.training.events is not None and not prepared.training.events.any():
        raise ValueError("no row has an event, so there is nothing to add to init")
    training = with_design(prepared.training, source, prepared.kept, given.groups, given.time)
    return prepared._replace(training=training)


def _by_formula(schema: Schema, parsed: formulas.Formula, source: Source) -> tuple[Schema, Any]:
    """The schema with the formula's names for the response, and that response."""
    # The groups of an earlier fit's predictor are still that predictor.
    groups = None if schema.groups_column in schema.columns else schema.groups_column
    set_aside = schema.weights_column, schema.exposure_column, groups
    terms = [parsed.response, *terms_in(source, parsed, *set_aside)]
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
    return schema, truth


def _with_new_levels(variable: Variable, source: Source) -> Variable:
    if not variable.has_levels or variable.holds_codes:
        return variable
    labels = source.read(variable.column).as_labels()
    # This refuses labels of another type, and warns of those that are spelt otherwise.
    variable.level_codes(labels)
    used = zip(labels.levels, labels.is_used(), strict=True)
    new = [level for level, is_used in used if is_used and level not in variable.positions]
    if new and variable.kind == "ordered":
        raise ValueError(
            f"the ordered column {variable.column!r} has the level {new[0]!r}, which has no place"
            " in the order of init; declare every level when you fit init"
        )
    return replace(variable, levels=(*variable.levels, *new))


def widened(init: FittedBoosting, schema: Schema) -> FittedBoosting:
    """For a schema with more levels, which its trees take as they took any unseen level."""
    if schema.levels == init.schema.levels:
        return init
    engine = from_payload(_core.Booster, to_payload(init.engine), schema)
    return replace(init, engine=engine, schema=schema)


def extended(baseline: Baseline, last_time: float, earlier: Baseline, scale: float) -> Baseline:
    """Past the new rows' follow-up, the hazard goes on rising as the earlier model's did.

    `scale` is the mean of that model's risks over the mean of the new model's.
    """
    is_later = earlier.times > last_time
    rises = np.diff(earlier.hazards, prepend=0)[is_later] * scale
    return Baseline(
        np.r_[baseline.times, earlier.times[is_later]],
        np.r_[baseline.hazards, baseline.hazards[-1] + np.cumsum(rises)],
    )
