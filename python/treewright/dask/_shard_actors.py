"""Binned rows that stay on the workers, and the round trip that asks all of them one thing."""

import asyncio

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
        workers = _assign(cluster, partitions)
        parts: dict[str, list[Future]] = {worker: [] for worker in workers}
        for worker, (part, first_row) in zip(workers, partitions.numbered(), strict=True):
            parts[worker].append(cluster.submit(_bin, part, first_row, bins))
        self._futures = [
            cluster.submit(ShardActor, own, bins, on=worker, actor=True)
            for worker, own in parts.items()
        ]
        self._client, self._actors = cluster.client, cluster.gather(self._futures)

    def __call__(self, request: bytes) -> list[bytes]:
        """Every worker's reply."""
        try:
            return list(self._client.sync(self._exchange, request))
        except (OSError, RuntimeError) as error:
            raise WorkerLostError(
                "a worker was lost with its part of the rows, so no model was made; its log may"
                " say why (often, too little memory); fit again"
            ) from error

    async def _exchange(self, request: bytes) -> list[bytes]:
        """On the client's loop, so that a round trip crosses between threads only once."""
        replies = asyncio.gather(*(actor.serve(request) for actor in self._actors))
        # A call to a worker that has gone may never be answered, but the scheduler knows.
        while all(future.status == "finished" for future in self._futures):
            await asyncio.wait([replies], timeout=POLL_SECONDS)
            if replies.done():
                return list(map(bytes, replies.result()))
        replies.cancel()
        raise ConnectionError("the scheduler has lost an actor")


def _bin(part: Training, first_row: int, bins: _core.Bins) -> bytes:
    return _core.bin_part(part, first_row, bins)


def _assign(cluster: Cluster, partitions: Partitions) -> list[str]:
    """A worker for each partition: the one that has it, unless that has enough rows."""
    threads, homes = cluster.threads(), cluster.client.who_has(partitions.futures)
    rows_per_thread = partitions.n_rows / sum(threads.values())
    room = {worker: count * rows_per_thread for worker, count in threads.items()}
    workers = []
    for future, size in zip(partitions.futures, partitions.sizes, strict=True):
        near = [worker for worker in homes.get(future.key, ()) if room.get(worker, 0) > size / 2]
        workers.append(max(near or room, key=room.__getitem__))
        room[workers[-1]] -= size
    return workers
