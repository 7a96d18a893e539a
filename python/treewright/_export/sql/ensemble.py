"""A forest's or a booster's answer and probabilities, by the same arithmetic as `predict`."""

from functools import cache, partial

from treewright import _core
from treewright._export.sql.arithmetic import add_in_order, first_largest, let, softmax
from treewright._export.sql.cases import Cases
from treewright._export.sql.conditions import Conditions
from treewright._export.sql.syntax import Syntax
from treewright._fitted.forest import FittedForest
from treewright._fitted.record import Fitted

# A level in a split's list costs a database about this much of what a leaf does.
_LEVELS_PER_LEAF = 20
# DuckDB reads this many `CASE`s inside one another.
_FREE_DEPTH = 40


class EnsembleSql:
    def __init__(self, model: Fitted, syntax: Syntax, conditions: Conditions) -> None:
        self._model, self._syntax, self._conditions = model, syntax, conditions
        self._is_forest = isinstance(model, FittedForest)
        self._labels = [syntax.value(level) for level in model.schema.response.levels]
        self._votes = self._is_forest and bool(self._labels)
        self._value = cache(syntax.value)

    def prediction(self) -> str:
        syntax, labels = self._syntax, self._labels
        scores = self._scores(copies=1)
        if not labels:
            score = self._smoothed([self._mean(scores[0])])[0] if self._is_forest else scores[0]
            return f"exp({score})" if self._model.link == "log" else score
        if len(labels) == 2 and len(scores) == 1:
            score, bar = (self._mean(scores[0]), 0.5) if self._votes else (scores[0], 0.0)
            return f"CASE WHEN {score} > {syntax.value(bar)} THEN {labels[1]} ELSE {labels[0]} END"
        return let(scores, lambda names: first_largest(names, labels, syntax), syntax)

    def probabilities(self) -> list[str]:
        syntax, n_classes = self._syntax, len(self._labels)
        scores = self._scores(copies=1 if self._votes and n_classes != 2 else n_classes)
        if self._votes:
            means = [self._mean(score) for score in scores]
            return self._smoothed([f"(1 - {means[0]})", means[0]] if n_classes == 2 else means)
        if self._model.link == "logit":
            return [softmax([sign + scores[0]], syntax) for sign in ("", "-")]

        def of_class(code: int, names: list[str]) -> str:
            return softmax([f"{x} - {names[code]}" for x in names if x != names[code]], syntax)

        return [let(scores, partial(of_class, code), syntax) for code in range(n_classes)]

    def _smoothed(self, shares: list[str]) -> list[str]:
        """A forest's base is a least rate, or least probabilities whose rest the votes share."""
        floors = self._model.engine.base
        if not any(floors):
            return shares
        rest = self._value(1 - sum(floors) if self._labels else 1.0)
        pairs = zip(floors, shares, strict=True)
        return [f"({self._value(floor)} + {rest} * {share})" for floor, share in pairs]

    def _mean(self, total: str) -> str:
        return f"({total} / {self._model.engine.n_terms})"

    def _scores(self, copies: int) -> list[str]:
        """Each output's sum. Of two classes' votes, only the second's are needed."""
        engine, n_classes = self._model.engine, len(self._labels)
        codes = range(n_classes == 2, n_classes)
        self._require_room(copies * (len(codes) if self._votes else 1))
        terms: list[list[str]] = [[] for _ in (codes if self._votes else engine.base)]
        for index in range(engine.n_terms):
            tree, _, output = engine.term(index)
            cases = Cases(tree, self._conditions, _FREE_DEPTH * self._syntax.uses_lists)
            if output is not None:
                terms[output].append(self._term(cases, [node.value for node in cases.nodes]))
                continue
            for of_class, code in zip(terms, codes, strict=True):
                of_class.append(self._term(cases, [_share(node, code) for node in cases.nodes]))
        sums = [add_in_order(each, self._syntax) for each in terms]
        if self._is_forest:
            return sums
        # The base comes last, so that a large one does not round each tree's value.
        return [f"({x} + {self._value(base)})" for x, base in zip(sums, engine.base, strict=True)]

    def _term(self, cases: Cases, values: list[float]) -> str:
        """A tree on one line."""
        return " ".join(map(str.lstrip, cases.lines(lambda index: self._value(values[index]))))

    def _require_room(self, copies: int) -> None:
        """Counts no further than the limit, and reads no node until the leaves are known to fit."""
        engine, dialect = self._model.engine, self._syntax.dialect
        room = dialect.max_leaves / copies
        has_factors = any(self._model.schema.levels)
        for cost in (lambda tree: tree.n_leaves, *[_cost_of_levels] * has_factors):
            for index in range(engine.n_terms):
                room -= cost(engine.term(index)[0])
                if room < 0:
                    repeats = f", counting each tree {copies} times for the classes" * (copies > 1)
                    raise ValueError(
                        f"the model is too large for {dialect.title}: its SQL would pass the limit"
                        f" of {dialect.max_leaves:,} leaves{repeats}; fit fewer or smaller trees,"
                        " or use to_onnx"
                    )


def _share(node: _core.Node, code: int) -> float:
    weight = dict(node.class_weights).get(code)
    return weight / node.weight if weight else 0.0


def _cost_of_levels(tree: _core.Tree) -> float:
    splits = (tree.node(index).split for index in range(tree.n_nodes))
    lists = (x.test.sides[x.missing == "left"] for x in splits if x and x.test.kind == "levels")
    return sum(map(len, lists)) / _LEVELS_PER_LEAF
