"""Builds Dask graphs with a task a chunk, and hands them to the active scheduler."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph
from isal.isal_zlib import compress, decompress

from fcmseg.core.chunks import ChunkGrid, Index
from fcmseg.io.store import Store
from fcmseg.pipeline.chunks import planning
from fcmseg.runtime.limits import usable_memory
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.threads import available_cores, report, using_threads

# Gives the function for one chunk, which takes that chunk's window of each store.
Work = Callable[[Index], Callable[..., Any]]

# Results are reduced after each graph, so they never pile up.
_TASKS_A_THREAD = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """The windows of some stores that share one grid."""

    grid: ChunkGrid
    stores: tuple[Store, ...]
    windowed: tuple[da.Array | None, ...]

    @classmethod
    def of(cls, grid: ChunkGrid, stores: Iterable[Store]) -> Graph:
        stores = tuple(stores)
        return cls(grid, stores, tuple(_windowed(s, grid) if s.is_dask else None for s in stores))

    def tasks(self, work: Work, indices: Iterable[Index]) -> tuple[str, HighLevelGraph]:
        """A layer whose keys are its name and a chunk's index."""
        name = f"fcmseg-{uuid4().hex}"
        layer: Any = {(name, *at): (partial(_alone, work(at)), *self._reads(at)) for at in indices}
        arrays: Any = [array for array in self.windowed if array is not None]
        return name, HighLevelGraph.from_collections(name, layer, arrays)

    def _reads(self, index: Index) -> Iterator[tuple[Any, ...]]:
        """A file is read with the halo, so that no chunk waits in memory for its neighbors."""
        window = self.grid.window(index)
        for store, array in zip(self.stores, self.windowed, strict=True):
            if array is not None:
                at = dict(zip(store.spatial, index, strict=True))
                fetched: Any = (array.name, *(at.get(axis, 0) for axis in range(array.ndim)))
            elif isinstance(store.array, np.ndarray):  # a worker is sent only its own part
                fetched = (partial(np.asanyarray, store.fetch(window)),)
            else:
                fetched = (partial(store.fetch, window),)
            yield store.layout().pixels, fetched


def _alone(function: Callable[..., Any], *windows: np.ndarray) -> Any:
    with using_threads(1):  # Dask already runs a task on each core.
        return function(*windows)


def _packed(function: Callable[..., Any], *windows: np.ndarray) -> bytes:
    """A histogram is a megabyte of mostly zeros, and a cluster sends one for each chunk."""
    return compress(pickle.dumps(function(*windows)), 1)


def _windowed(store: Store, grid: ChunkGrid) -> da.Array:
    """The array with a window for each chunk. Dask's `overlap` would move the cuts."""
    array = store.array.rechunk({a: -1 for a in range(store.array.ndim) if a not in store.spatial})
    for own_axis, axis in enumerate(store.spatial):
        spans = [grid.span(own_axis, at, grid.halo) for at in range(grid.counts[own_axis])]
        if grid.halo:
            array = da.concatenate([array[(slice(None),) * axis + (s,)] for s in spans], axis)
        array = array.rechunk({axis: tuple(s.stop - s.start for s in spans)}, method="tasks")
    return array


@dataclass(frozen=True)
class Runner:
    """Runs passes over the chunks: on the active `Client` if there is one, else on threads."""

    n_threads: int | None = None
    progress: Progress = False  # for the passes that a result makes later

    def run(self, graph: Graph, work: Work) -> Iterator[Any]:
        """Yield each chunk's result, in the grid's order."""
        waiting, done = iter(graph.grid), 0
        report(total=len(graph.grid))
        with self._scheduler() as (get, width):
            while indices := list(islice(waiting, _TASKS_A_THREAD * width)):
                name, tasks = graph.tasks(lambda at: partial(_packed, work(at)), indices)
                keys: Any = [(name, *index) for index in indices]
                yield from (pickle.loads(decompress(r)) for r in get(tasks.cull(keys), keys))
                done += len(indices)
                report(done=done, total=len(graph.grid))

    @contextmanager
    def _scheduler(self) -> Iterator[tuple[Any, int]]:
        """Dask's function that computes a graph, and its number of threads."""
        get = get_scheduler()
        if client := getattr(get, "__self__", None):
            yield get, max(sum(client.nthreads().values()), 1)
            return
        affordable = usable_memory() / (1.3 * planning.CHUNK_BYTES)
        width = self.n_threads or int(max(min(available_cores(), affordable), 1))
        if get not in (None, dask.threaded.get):
            yield get, width
            return
        # Dask's own pool would go on writing after an error or Ctrl-C.
        with ThreadPoolExecutor(width, "fcmseg") as pool:
            yield partial(dask.threaded.get, pool=pool), width


def lazy_array(
    source: tuple[str, HighLevelGraph],
    grid: ChunkGrid,
    pick: Callable[[Any], np.ndarray],
    dtype: Any,
    leading: tuple[int, ...] = (),
    trailing: tuple[int, ...] = (),
) -> da.Array:
    """A Dask array of one part of each chunk's result, with further axes that are not cut."""
    (parent, graph), name = source, f"fcmseg-map-{uuid4().hex}"
    before, after = (0,) * len(leading), (0,) * len(trailing)
    layer: Any = {(name, *before, *index, *after): (pick, (parent, *index)) for index in grid}
    graph = HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: {parent}})
    chunks, shape = (*leading, *grid.size, *trailing), (*leading, *grid.shape, *trailing)
    return da.Array(graph, name, chunks, dtype, shape=shape)
