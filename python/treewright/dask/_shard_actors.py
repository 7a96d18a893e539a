"""Binned rows that stay on the workers, and the round trip that asks all of them one thing."""

from contextlib import suppress
from typing import Any

from distributed import Future, get_worker

from treewright import _core
from treewright._data.training import Training
from treewright.dask._cluster import POLL_SECONDS, Cluster, WorkerLostError
from treewright.dask._partitions import Partitions


class ShardActor:
    """The Dask actor that holds one worker's rows."""

    def __init__(self, parts: list[bytes], bins: _core.Bins) -> None:
        self._rows = _core.Rows(parts, bins, get_worker().state.nthreads)

    def serve(self, request: bytes) -> bytes:
        return self._rows.serve(request)


class ShardActors:
    """One actor for each worker. Dask never rebuilds an actor, so none can silently start anew."""

    def __init__(self, cluster: Cluster, partitions: Partitions, bins: Future) -> None:
        places = _places(cluster, partitions)
        parts: dict[str, list[Future]] = {place: [] for place in places}
        for place, (part, first_row) in zip(places, partitions.numbered(), strict=True):
            parts[place].append(cluster.submit(_bin, part, first_row, bins))
        self._futures = [
            cluster.submit(ShardActor, own, bins, on=place, actor=True)
            for place, own in parts.items()
        ]
        self._actors = cluster.gather(self._futures)

    def __call__(self, request: bytes) -> list[bytes]:
        """Every worker's reply."""
        try:
            calls = [actor.serve(request) for actor in self._actors]
            return [self._reply(call) for call in calls]
        except (OSError, RuntimeError) as error:
            raise WorkerLostError(
                "a worker was lost with its share of the rows, so no model was made; its log may"
                " say why (often, too little memory); fit again"
            ) from error

    def _reply(self, call: Any) -> bytes:
        # A call to a worker that has gone may never be answered, but the scheduler knows.
        while all(future.status == "finished" for future in self._futures):
            with suppress(TimeoutError):
                return bytes(call.result(POLL_SECONDS))
        raise ConnectionError("the scheduler has lost an actor")


def _bin(part: Training, first_row: int, bins: _core.Bins) -> bytes:
    return _core.bin_part(part, first_row, bins)


def _places(cluster: Cluster, partitions: Partitions) -> list[str]:
    """A worker for each partition: the one that has it, unless that has its share of the rows."""
    threads, homes = cluster.threads(), cluster.client.who_has(partitions.futures)
    rows_per_thread = partitions.n_rows / sum(threads.values())
    room = {worker: count * rows_per_thread for worker, count in threads.items()}
    places = []
    for future, size in zip(partitions.futures, partitions.sizes, strict=True):
        near = [worker for worker in homes.get(future.key, ()) if room.get(worker, 0) > size / 2]
        places.append(max(near or room, key=room.__getitem__))
        room[places[-1]] -= size
    return places
