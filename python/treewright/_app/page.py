"""The app's page, and how it answers. Tags escape their text, so names stay as typed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from htmltools import HTML, Tag, TagList, tags
from shiny import App, Inputs, Outputs, Session, reactive, render, ui

from treewright._app.history import Grown, History
from treewright._app.pictures import image, tree_view
from treewright._evaluation.measure import plain_measure
from treewright._evaluation.tune import best_of
from treewright._fitted.record import record_of
from treewright._plots import errors, marks
from treewright._results.candidates import Attempt

# For each setting: what it means, its least value and the step of its arrows.
_CONTROLS = {
    "mincut": ("fewest rows in a child", 1, 1),
    "minsize": ("fewest rows in a node to split", 1, 1),
    "mindev": ("least share of deviance to remove", 0, 0.001),
}


def build_app(history: History, finish: Callable[[], None]) -> App:
    def server(input: Inputs, output: Outputs, session: Session) -> None:
        shown, message = reactive.value(history.current), reactive.value("")
        # The node at the top of the picture.
        top = reactive.value(1)

        @reactive.effect(priority=1)
        def regrow() -> None:
            try:
                shown.set(history.choose(**{name: input[name]() for name in _CONTROLS}))
                top.set(1)
                message.set("")
            except (TypeError, ValueError) as error:
                message.set(f"{error}. The last good tree is still shown.")

        @reactive.effect
        @reactive.event(input.recall)
        def recall() -> None:
            for name, value in history.attempts[input.recall()].settings.items():
                ui.update_numeric(name, value=value)

        @reactive.effect
        @reactive.event(input.open)
        def open_subtree() -> None:
            # The click may have been on the picture of an earlier tree.
            if (node := int(input.open())) in record_of(shown().tree).numbers:
                top.set(node)

        @reactive.effect
        @reactive.event(input.done)
        def done() -> None:
            goodbye = tags.p("The app has stopped. This line rebuilds your tree:")
            ui.modal_show(ui.modal(goodbye, tags.code(history.code), footer=None))
            session.on_flushed(finish)

        @render.text
        def problem() -> str:
            return message()

        @render.text
        def code() -> str:
            shown()
            return history.code

        @render.ui
        def scores() -> Tag:
            return _scores(shown())

        @render.ui
        def picture() -> Tag:
            return tree_view(record_of(shown().tree), top())

        @render.ui
        def summary() -> HTML:
            return HTML(shown().tree.summary()._repr_html_())

        @render.ui
        def quiz() -> HTML:
            return HTML(shown().trial._repr_html_())

        @render.ui
        def sizes() -> Tag:
            fit, _, attempt = shown()
            attempts = history.attempts
            draw = partial(
                errors.tuning,
                attempts,
                best_of(attempts),
                plain_measure(record_of(fit)).name,
                shown=attempt,
                width=5.2,
            )
            return image(draw, "quiz error against size")

        @render.ui
        def mistakes() -> Tag:
            return image(shown().trial.plot, "the confusion matrix")

        @render.ui
        def tried() -> Tag:
            return _table(history.attempts, shown())

    return App(lambda _request: _page(history), server)


def _page(history: History) -> Tag:
    """Made for each visit, so that a reloaded page starts from the current settings."""
    settings = history.current.attempt.settings
    controls = [
        ui.input_numeric(
            name, TagList(name, " ", tags.small(meaning)), settings[name], min=least, step=step
        )
        for name, (meaning, least, step) in _CONTROLS.items()
    ]
    copy = "navigator.clipboard.writeText(document.getElementById('code').innerText)"
    charts = ["sizes"] + ["mistakes"] * (history.current.tree.task == "classification")
    return ui.page_fluid(
        ui.include_css(Path(__file__).with_name("page.css"), method="inline"),
        tags.head(tags.link(rel="icon", href="data:,")),
        tags.div("Working…", id="busy", role="status"),
        tags.aside(
            tags.section(
                tags.h1("Tune a tree"),
                tags.code(history.formula),
                *controls,
                ui.output_text("problem"),
                ui.input_action_button("done", "Done"),
            ),
            tags.section(
                tags.h2("Trees tried"),
                tags.small("Click one to go back to it."),
                ui.output_ui("tried"),
            ),
        ),
        tags.main(
            tags.section(
                ui.output_ui("scores"),
                ui.output_ui("picture"),
            ),
            tags.section(
                ui.output_text("code", container=tags.code),
                tags.button("Copy", onclick=copy),
                class_="rebuild",
            ),
            tags.div(
                *(tags.section(ui.output_ui(name)) for name in charts),
                tags.section(tags.h2("Training summary"), ui.output_ui("summary")),
                tags.section(tags.h2("Quiz result"), ui.output_ui("quiz")),
                class_="pair",
            ),
        ),
        title="Tune a tree",
    )


def _error(value: float, grown: Grown) -> str:
    return f"{value:.2%}" if grown.tree.task == "classification" else marks.figure(value)


def _scores(grown: Grown) -> Tag:
    fit, summary = grown.tree, grown.tree.summary()
    measure, training = "error", summary.error_rate
    if training is None:
        measure, training = "MSE", summary.deviance / summary.n_rows
    figures = {
        "leaf" if fit.n_leaves == 1 else "leaves": f"{fit.n_leaves:,}",
        f"training {measure}": _error(training, grown),
        f"quiz {measure}": _error(grown.attempt.error, grown),
    }
    cells = (tags.span(tags.b(x), " ", tags.small(name)) for name, x in figures.items())
    return tags.div(*cells, class_="scores")


def _table(attempts: list[Attempt], grown: Grown) -> Tag:
    best, rows = best_of(attempts), []
    for index, attempt in enumerate(attempts):
        cells = [*attempt.settings.values(), attempt.size, _error(attempt.error, grown)]
        marks = ["current"] * (attempt == grown.attempt) + ["best"] * (attempt == best)
        rows.append(
            tags.tr(
                *(tags.td(str(cell)) for cell in cells),
                class_=" ".join(marks),
                onclick=f"Shiny.setInputValue('recall', {index}, {{priority: 'event'}})",
                onkeydown="if (event.key === 'Enter') this.click()",
                tabindex="0",
            )
        )
    header = tags.tr(*(tags.th(name) for name in (*_CONTROLS, "leaves", "quiz")))
    return tags.table(tags.thead(header), tags.tbody(*reversed(rows)))
