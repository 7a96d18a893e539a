"""Reports: figures that print as text, and show as tables in a notebook."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from treewright._data.values import Level
from treewright._text import numbers
from treewright._text.conditions import quoted

MAX_CLASSES_SHOWN = 30


class Fact(NamedTuple):
    label: str
    value: str

    def text(self) -> str:
        return f"{self.label}:  {self.value}"


class Grid(NamedTuple):
    """A table with right-aligned columns, optionally with a title over all but the first."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    gap: int = 2

    def text(self) -> str:
        table = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [(" " * self.gap).join(map(str.rjust, row, widths)).rstrip() for row in table]
        return "\n".join([" " * widths[0] + self.title] * bool(self.title) + lines)

    def html(self) -> str:
        title = f'<tr><th></th><th colspan="{len(self.header) - 1}">{escape(self.title)}</th></tr>'
        head = title * bool(self.title) + _row("th", self.header)
        body = "".join(_row("td", row) for row in self.rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


Block: TypeAlias = str | Fact | Grid


class Report(ABC):
    """Subclasses are dataclasses with `repr=False`, whose fields are the figures."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __str__(self) -> str:
        return "\n".join(each if isinstance(each, str) else each.text() for each in self._blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        parts: list[str] = []
        for is_fact, run in groupby(self._blocks(), lambda block: isinstance(block, Fact)):
            html = "".join(map(_html, run))
            parts.append(f"<table><tbody>{html}</tbody></table>" if is_fact else html)
        return f'<div class="treewright-report">{"".join(parts)}</div>'


def _html(block: Block) -> str:
    if isinstance(block, Fact):
        left = 'style="text-align:left"'
        return (
            f"<tr><th {left}>{escape(block.label)}</th><td {left}>{escape(block.value)}</td></tr>"
        )
    if isinstance(block, Grid):
        return block.html()
    return f"<p>{escape(block)}</p>" if block else ""


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def ratio(top: float, bottom: float, *, is_count: bool = True, decimals: int = 300) -> str:
    """R's "quotient = top / bottom"."""
    quotient = numbers.number(round(top / bottom, decimals)) if bottom > 0 else "undefined"
    shown = numbers.count(top) if is_count else numbers.number(top)
    return f"{quotient} = {shown} / {numbers.count(bottom)}"


def name_list(names: Sequence[str], most: int = 40) -> str:
    rest = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(map(quoted, names[:most])) + rest if names else "none"


def positive_class(label: object) -> list[Block]:
    return [] if label is None else [Fact("Positive class", str(label))]


def dropped_rows(n_dropped: int, advice: str = "") -> list[Block]:
    return [Fact("Rows dropped for missing values", f"{n_dropped}{advice}")] if n_dropped else []


def confusion_blocks(title: str, counts: NDArray[Any], labels: Sequence[Level]) -> list[Block]:
    if len(labels) > MAX_CLASSES_SHOWN:
        return [Fact(title, f"too large to show, at {len(labels):,} classes")]
    # Sums of weights get the decimals that show the largest to five digits.
    is_whole = bool((counts == counts.round()).all())
    decimals = 0 if is_whole else max(0, 4 - math.floor(math.log10(counts.max())))
    width = len(f"{counts.max():.{decimals}f}")
    rows = [
        [str(label), *(f"{count:{width}.{decimals}f}" for count in row)]
        for label, row in zip(labels, counts, strict=True)
    ]
    return [f"{title}:", Grid(["prediction", *map(str, labels)], rows, title="truth", gap=1)]


def brief(value: object) -> str:
    """A setting's value, for a cell or a label."""
    text = f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= 40 else f"{text[:37]}..."
