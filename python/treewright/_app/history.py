"""The trees that have been tried. They outlast a page, so reloading it loses nothing."""

import json
from typing import Any, NamedTuple

from treewright._evaluation.trial import Trial, try_tree
from treewright._fitted.record import record_of
from treewright._learners.tree import tree
from treewright._models.tree import Tree
from treewright._results.candidates import Attempt
from treewright._settings.tree import TreeSettings


class Grown(NamedTuple):
    tree: Tree
    trial: Trial
    attempt: Attempt


class History:
    def __init__(self, formula: str, train: Any, quiz: Any) -> None:
        if not isinstance(formula, str):
            raise TypeError(f"formula must be text such as 'y ~ .', not {type(formula).__name__}")
        self.formula, self._train, self._quiz = formula, train, quiz
        self.attempts: list[Attempt] = []
        # Grown now, so that a fault in the formula or the data is raised in the caller's code.
        self.current = self._grow({})

    def choose(self, **given: Any) -> Grown:
        """Makes the tree with these settings the current one. Bad settings change nothing."""
        for name, value in given.items():
            if value is None:
                raise ValueError(f"{name} needs a number")
        settings = TreeSettings(**given).resolved(record_of(self.current.tree).schema).saved()
        if settings != self.current.attempt.settings:
            self.current = self._grow(settings)
        return self.current

    @property
    def code(self) -> str:
        """The line that rebuilds the current tree."""
        settings = ", ".join(f"{k}={v!r}" for k, v in self.current.attempt.settings.items())
        # A JSON string is also a Python string, and has the usual double quotes.
        return f"tw.tree({json.dumps(self.formula, ensure_ascii=False)}, train, {settings})"

    def _grow(self, settings: dict[str, Any]) -> Grown:
        fit = tree(self.formula, self._train, **settings)
        trial = try_tree(fit, self._quiz)
        error = trial.mse if trial.error_rate is None else trial.error_rate
        assert error is not None
        attempt = Attempt(record_of(fit).settings.saved(), fit.n_leaves, error)
        if attempt not in self.attempts:
            self.attempts.append(attempt)
        return Grown(fit, trial, attempt)
