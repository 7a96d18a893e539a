"""Serves the app on the loopback address, from a background thread."""

import asyncio
import secrets
import socket
import threading
from functools import cache

import uvicorn
from starlette.routing import Mount, Router

from treewright._app.history import History
from treewright._app.page import build_app
from treewright._models.tree import Tree
from treewright._results.candidates import Attempt

_HOST = "127.0.0.1"


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all apps: Shiny's reactive state belongs to the process, and is not thread-safe."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="treewright app", daemon=True).start()
    return loop


class TuningApp:
    """A tuning app, running or finished. Made by `treewright.tune_tree`."""

    def __init__(self, history: History, port: int) -> None:
        self._history = history
        # Other users of this machine and other pages in the browser can reach the port too.
        path = f"/{secrets.token_urlsafe(16)}"
        router = Router([Mount(path, build_app(history, self._finish))])
        self._server = uvicorn.Server(
            uvicorn.Config(router, log_config=None, access_log=False, timeout_graceful_shutdown=2)
        )
        # It listens from here on, so a browser may connect before the server has started.
        listener = socket.create_server((_HOST, port))
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}{path}/"
        self._run = asyncio.run_coroutine_threadsafe(self._serve(listener), _event_loop())

    @property
    def tree(self) -> Tree:
        """The tree that the app shows, or showed last."""
        return self._history.current.tree

    @property
    def code(self) -> str:
        """The line that rebuilds `tree`."""
        return self._history.code

    @property
    def history(self) -> list[Attempt]:
        """The settings, size and quiz error of every tree tried, oldest first."""
        return list(self._history.attempts)

    def wait(self) -> None:
        """Returns once the app has stopped."""
        self._run.result()

    def stop(self) -> None:
        """Stops serving and frees the port. `tree`, `code` and `history` remain."""
        self._finish()
        self.wait()

    def __repr__(self) -> str:
        state = "finished" if self._run.done() else f"at {self.url}"
        return f"<tuning app {state}: {self.code}>"

    def _repr_html_(self) -> str | None:
        if self._run.done():
            return None
        return (
            f'<a href="{self.url}" target="_blank">Open in a new tab</a><iframe src="{self.url}"'
            ' allow="clipboard-write" style="width:100%;height:900px;border:0"></iframe>'
        )

    async def _serve(self, listener: socket.socket) -> None:
        with listener:
            await self._server.serve([listener])

    def _finish(self) -> None:
        self._server.should_exit = True
