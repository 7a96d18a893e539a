"""Runs tasks on a cluster, and waits for them in ways that cannot hang."""

import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dask.delayed import Delayed
from distributed import Client, Future, SchedulerPlugin

POLL_SECONDS = 0.2
# How long a cluster may be without workers: enough for one to start, or to restart.
EMPTY_SECONDS = 60
_FAN_IN = 8


class WorkerLostError(RuntimeError):
    """A worker left the cluster with data that a fit needed. No model was made."""


class _KeepWorkers(SchedulerPlugin):  # type: ignore[misc]
    """Stops an adaptive cluster from shrinking. To it, workers that answer actor calls are idle."""

    def __init__(self, client_id: str) -> None:
        self.name = f"treewright-{uuid.uuid4().hex}"
        self._client_id = client_id

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        # A client that died cannot take the plugin away.
        return [] if self._client_id in scheduler.clients else workers


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._submitted: weakref.WeakSet[Future] = weakref.WeakSet()
        self._actors: list[Future] = []

    def threads(self) -> dict[str, int]:
        """The number of threads of each worker, by its address."""
        while not (threads := self.client.nthreads()):
            self._await_worker()
        return dict(sorted(threads.items()))

    def _await_worker(self) -> None:
        # An adaptive cluster starts a worker only for a task.
        demand = self.submit(int)
        try:
            self.client.wait_for_workers(1, EMPTY_SECONDS)
        except TimeoutError:
            raise WorkerLostError(f"the cluster has had no workers for {EMPTY_SECONDS} s") from None
        finally:
            demand.release()

    def submit(
        self, task: Callable[..., Any], *arguments: Any, on: str | None = None, actor: bool = False
    ) -> Future:
        """A task runs `on` a worker while that lives, and else on any."""
        where = {} if on is None else {"workers": [on], "allow_other_workers": True}
        future: Future = self.client.submit(task, *arguments, pure=False, actor=actor, **where)
        self._submitted.add(future)
        self._actors += [future] * actor
        return future

    def compute(self, parts: Sequence[Delayed]) -> list[Future]:
        futures = self.client.compute(list(parts))
        self._submitted.update(futures)
        return list(futures)

    def share(self, value: Any) -> Future:
        """One task holds it, so that it is not sent with every other that needs it."""
        return self.submit(_identity, value)

    def release(self) -> None:
        """Frees the workers at once, though a traceback may still refer to the tasks.

        An actor has a future of its own, so its task is cancelled. No other may be: where a
        dependent task has no future, that fails an assertion in the scheduler, which then drops
        the client with all its other work.
        """
        self.client.cancel(self._actors)
        for future in list(self._submitted):
            future.release()

    def reduce(self, merge: Callable[[list[Any]], Any], parts: Sequence[Future]) -> Future:
        """Merges on the workers, in an order that depends only on the number of parts."""
        while len(parts) > 1:
            groups = [list(parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
            parts = [self.submit(merge, group) for group in groups]
        return parts[0]

    def wait(self, futures: Sequence[Future], poll: Callable[[], None] = lambda: None) -> None:
        """Until all are finished. The first that fails raises its error."""
        start = checked = time.monotonic()
        while not all(future.status == "finished" for future in futures):
            # Not Dask's timed wait, whose exceptions keep the callers' futures from being freed.
            time.sleep(min(0.002 + (time.monotonic() - start) / 50, POLL_SECONDS))
            for future in futures:
                if future.cancelled():
                    raise WorkerLostError("the cluster lost the table, or was closed; fit again")
                if future.status == "error":
                    future.result()
            poll()
            if time.monotonic() - checked > POLL_SECONDS:
                self.threads()
                checked = time.monotonic()

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        self.wait(futures)
        return list(self.client.gather(list(futures)))


def _identity(value: Any) -> Any:
    return value


@contextmanager
def connect(client: Client | None) -> Iterator[Cluster]:
    if client is None:
        try:
            client = Client.current()
        except ValueError:
            raise ValueError(
                "there is no Dask client; start one with distributed.Client(...), or pass client="
            ) from None
    # An actor speaks through the current client, whichever one made it.
    with client.as_current():
        cluster, keeper = Cluster(client), _KeepWorkers(client.id)
        client.register_plugin(keeper)
        try:
            yield cluster
        finally:
            if client.status == "running":
                cluster.release()
                client.unregister_scheduler_plugin(keeper.name)
