"""The app for tuning a tree by hand. Shiny and matplotlib are imported only when it starts."""

import contextlib
import sys
import webbrowser
from typing import TYPE_CHECKING, Any

from treewright import _checks
from treewright._app.history import History

if TYPE_CHECKING:
    from treewright._app.server import TuningApp


def tune_tree(
    formula: str,
    train: Any,
    quiz: Any,
    *,
    port: int = 0,
    browser: bool | None = None,
    block: bool | None = None,
) -> "TuningApp":
    """Opens an app in which `mincut`, `minsize` and `mindev` regrow a tree as you change them.

    In a script it opens a browser, and returns when you press Done or Ctrl-C. In a notebook it
    returns at once and shows below the cell. `browser` and `block` override either. It listens on
    127.0.0.1 only, at `port` or at any free one. The result has the chosen `tree`, and `history`.
    """
    in_script = "ipykernel" not in sys.modules
    opens = in_script if browser is None else _checks.flag("browser", browser)
    waits = in_script if block is None else _checks.flag("block", block)
    port = _checks.whole("port", port, 0, 65535)
    _checks.extra("shiny", "app")
    _checks.extra("matplotlib", "app")
    from treewright._app.server import TuningApp

    app = TuningApp(History(formula, train, quiz), port)
    if waits:
        print(f"Tuning at {app.url} (press Done there, or Ctrl-C here, to finish)", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        if opens:
            webbrowser.open(app.url)
        if not waits:
            return app
        app.wait()
    app.stop()
    return app
