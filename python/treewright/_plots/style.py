"""The look that the plots share. It is set on each artist, never in matplotlib's settings."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps, dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from treewright._data.values import MICROSECONDS_PER_DAY, Floats
from treewright._data.variable import Variable
from treewright._text.node_display import PALETTE

BLUE, ORANGE, RED = PALETTE[0], PALETTE[1], PALETTE[5]
INK, MUTED, RULE = "#1d2733", "#66717e", "#c5ccd4"
# From low means to high. The palest end is left off, as it vanishes on white.
MEANS = ListedColormap(colormaps["plasma_r"](np.linspace(0.11, 0.96, 256)))
# Keywords that keep matplotlib from reading a name such as $5$ as mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
MAX_TICKS = 60
# In points.
_LEAST_ROW_HEIGHT = 7.5
# A space at which `wrapped` does not break a line.
GLUE = "\0"

_WORD = re.compile(r"[\s_/]*[^\s_/]+[\s_/]*|[\s_/]+")
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
_DATES = ("date", "datetime", "utc")


class PlainNumbers(ticker.Formatter):
    """Ticks that stand alone. Matplotlib's own put "1e9" in a corner, over the title's note."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        unit, suffix = next((each for each in _UNITS if each[0] <= largest < 1e15), (1, ""))
        # A tick at zero may be off by rounding.
        scaled = [value / unit if abs(value) > 1e-13 * largest else 0 for value in values]
        # A year takes no comma.
        form = ",.12g" if largest >= 10_000 else ".12g"
        return [self.fix_minus(f"{x:{form}}{suffix}") if x else "0" for x in scaled]


def canvas(ax: Axes | Figure | None, width: float = 7.5, height: float = 4.4) -> Axes:
    """The axes given, or new ones of this size in inches: in an empty figure, or in pyplot's."""
    if isinstance(ax, Axes):
        return ax
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height))
    elif not isinstance(ax, Figure):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    ax.set_size_inches(width, height, forward=False)
    ax.set_layout_engine("constrained", w_pad=0.14, h_pad=0.14)
    return ax.add_subplot()


def size_of(ax: Axes) -> Floats:
    """Width and height in points."""
    inches = np.divide(ax.figure.bbox.size, ax.figure.dpi)
    return np.asarray(72 * inches * ax.get_position(original=True).size, np.float64)


def dress(ax: Axes, title: str, note: str = "", grid: Literal["x", "y"] | None = "y") -> None:
    """A title over a line of explanation, light rules and no box."""
    width = size_of(ax)[0] / 72
    note = wrapped(note, max(30, int(width * 14)), 3)
    room = 9 + 12 * len(note.splitlines())
    title = wrapped(title, max(24, int(width * 9.5)), 3)
    ax.set_title(title, loc="left", fontsize=12, fontweight="bold", pad=room, **PLAIN)
    corner: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(note, (0, 1), (0, 6), va="bottom", fontsize=9, color=MUTED, **corner, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(which="both", color=RULE, labelsize=9.5)
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ticker.ScalarFormatter:
            axis.set_major_formatter(PlainNumbers())
    if type(locator := ax.xaxis.get_major_locator()) is ticker.AutoLocator:
        # Matplotlib leaves room for labels of only three or four digits.
        locator.set_params(
            nbins=int(np.clip(1.1 * width + 2 * (max(map(abs, ax.get_xlim())) < 1000), 3, 8))
        )
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=RULE, alpha=0.45, linewidth=0.7)


def label_axis(ax: Axes, side: str, text: str) -> None:
    axis = ax.xaxis if side == "x" else ax.yaxis
    axis.set_label_text(wrapped(text, 70 if side == "x" else 42, 3), fontsize=10.5, **PLAIN)


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[object]) -> None:
    """Beside the axes, where it covers nothing."""
    # Matplotlib would drop a label that starts with an underscore, so the texts go in afterwards.
    blanks = [" "] * len(labels)
    box = ax.legend(
        handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9.5
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        lines = shown(label).split("\n", 2)
        text.set(text="\n".join(wrapped(line, 22, 3) for line in lines), **PLAIN)


def colour_bar(ax: Axes, shades: ScalarMappable, label: str) -> Axes:
    bar = ax.figure.colorbar(shades, ax=ax, aspect=32, pad=0.02, format=PlainNumbers()).ax
    bar.spines[:].set_visible(False)
    bar.tick_params(color=RULE, labelsize=9.5)
    label_axis(bar, "y", label)
    return bar


def rows_that_fit(ax: Axes) -> int:
    """The most names that `name_rows` can write legibly."""
    return max(2, int(size_of(ax)[1] / _LEAST_ROW_HEIGHT))


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Every name, from the top down, and smaller where rows are close. `dress` would undo that."""
    width, height = size_of(ax)
    pitch = height / len(names)
    room = int(np.clip(width / 9, 20, 36))
    texts = [wrapped(shown(name), room, 2 if pitch >= 20 else 1) for name in names]
    ax.set_yticks(range(len(names)), texts, **PLAIN)
    ax.tick_params(axis="y", labelsize=min(9.5, 0.85 * pitch))
    ax.set_ylim(len(names) - 0.4, -0.6)


def name_in_single_lines(ax: Axes, names: Sequence[object], most: int) -> None:
    """As `name_ticks`, for a y axis whose rows are too close for a second line."""
    at = range(0, len(names), math.ceil(len(names) / max(2, most)))
    ax.set_yticks(at, [wrapped(shown(names[index]), 36, 1) for index in at], **PLAIN)


def name_ticks(ax: Axes, side: str, names: Sequence[object]) -> None:
    """Names at 0, 1, 2 and so on; of very many, only some."""
    most = min(MAX_TICKS, max(2, int(size_of(ax)[int(side == "y")] / 9)))
    at = range(0, len(names), math.ceil(len(names) / most))
    texts = [shown(names[index]) for index in at]
    if side == "y":
        ax.set_yticks(at, [wrapped(text, 36, 2) for text in texts], **PLAIN)
        return
    width = size_of(ax)[0] / 72
    room = int(width * 10 / len(texts))
    if max(len(word) for text in texts for word in _WORD.findall(text)) <= room and all(
        len(text) <= 3 * room for text in texts
    ):
        ax.set_xticks(at, [wrapped(text, room, 5) for text in texts], **PLAIN)
    else:
        slanted = [wrapped(text, 30, 1 if len(texts) > 12 else 2) for text in texts]
        ax.set_xticks(at, slanted, rotation=45, ha="right", rotation_mode="anchor", **PLAIN)


def count_axis(ax: Axes, label: str, counts: Sequence[float]) -> None:
    """An x axis of whole numbers, logarithmic if they span a wide range."""
    label_axis(ax, "x", label)
    if max(counts) > 40 * min(counts):
        ax.set_xscale("log")
        steps = (1, 2, 5) if max(counts) < 3000 * min(counts) else (1,)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    else:
        ax.xaxis.set_major_locator(_whole_ticks())
    ax.xaxis.set_major_formatter("{x:,.0f}")


def step_axis(ax: Axes, label: str) -> None:
    """An x axis of the steps of a fit."""
    label_axis(ax, "x", label)
    ax.xaxis.set_major_locator(_whole_ticks())
    ax.xaxis.set_major_formatter("{x:,.0f}")


def _whole_ticks() -> ticker.Locator:
    return ticker.MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def percent_axis(ax: Axes, side: str) -> None:
    (ax.xaxis if side == "x" else ax.yaxis).set_major_formatter(lambda at, _: f"{100 * at:.4g}%")


def positions(variable: Variable, coded: NDArray[Any]) -> Floats:
    """Where coded values lie on the variable's axis; NaN for those that lie nowhere."""
    values: Floats = np.where(
        coded < 0 if variable.kind == "factor" else np.isinf(coded), np.nan, coded
    )
    if variable.kind in _DATES:
        epoch: float = dates.date2num(np.datetime64(0, "s"))  # type: ignore[no-untyped-call]
        return values / MICROSECONDS_PER_DAY + epoch
    return values / 1e6 if variable.kind in ("duration", "time") else values


def variable_axis(ax: Axes, side: str, variable: Variable) -> None:
    """Names an axis of `positions`, and marks it in the variable's own terms."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    label_axis(ax, side, variable.name + " (UTC)" * (variable.kind == "utc"))
    if variable.has_levels:
        name_ticks(ax, side, variable.levels)
    elif variable.kind in _DATES:
        locator = dates.AutoDateLocator(dt.UTC, minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, dt.UTC))  # type: ignore[no-untyped-call]
    elif variable.kind != "number":
        low, high = axis.get_view_interval()
        unit = next((unit for unit in (86_400, 3600, 60) if high - low > 3 * unit), 1)
        ticks = ticker.MaxNLocator(6, integer=unit > 1).tick_values(low / unit, high / unit)
        axis.set_major_locator(ticker.FixedLocator([tick * unit for tick in ticks]))
        axis.set_major_formatter(lambda seconds, _: _span(seconds))


def _span(seconds: float) -> str:
    text = str(dt.timedelta(seconds=abs(seconds))).removesuffix(", 0:00:00")
    return "-" * bool(seconds < 0) + text


def tint(colour: Any, strength: float) -> str:
    """The colour mixed with white."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def ink_on(colour: Any) -> str:
    return INK if np.dot(to_rgb(colour), (0.299, 0.587, 0.114)) > 0.56 else "white"


def shown(label: object) -> str:
    return str(label) if str(label).strip() else f'"{label}"'


def wrapped(text: str, width: int, max_lines: int) -> str:
    """Lines broken after spaces, underscores and slashes. Too long a text loses its middle."""
    lines = [""]
    for word in _WORD.findall(text.replace("\n", " ")):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        # A word may run a little over, as cutting it is the worse fault.
        while len(word) > max(width * 3 // 2, 24):
            lines[-1:], word = [word[:width], ""], word[width:]
        lines[-1] += word
    if len(lines) > max_lines:
        # Names that start alike tend to differ at the end.
        start = text[: width // 2] if max_lines == 1 else ""
        lines[max_lines - 1 :] = [f"{start}…{text[len(start) - width + 1 :]}"]
    return "\n".join(line.rstrip() for line in lines).replace(GLUE, " ")
