"""Where the parts of a job run: in threads here, or as tasks on a Ray cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, Literal, TypeVar

from colds.errors import ColdsError, SchemaError, show
from colds.threads import map_ordered, usable_cpus

Part = TypeVar("Part")
Result = TypeVar("Result")

Executor = Literal["threads", "ray"]
Progress = Callable[[int], object] | None  # is told, in the caller's thread, of rows just finished
# Takes a part, and how many threads it may use. It may be run again if its worker dies.
Work = Callable[[Part, int], Result]


def require_executor(executor: Executor) -> None:
    if executor not in ("threads", "ray"):
        raise SchemaError(f'executor is "threads" or "ray", not {show(executor)}.')
    if executor == "threads":
        return
    try:
        import ray
    except ImportError:
        raise SchemaError(
            'executor="ray" needs Ray. In the folder of colds, run: pip install ".[ray]"'
        ) from None
    if not ray.is_initialized():
        raise SchemaError('executor="ray" needs a cluster. Connect first: ray.init(address=...).')


def run(
    work: Work[Part, Result], parts: Iterable[Part], executor: Executor
) -> Generator[Result, None, None]:
    """Each part's result, in order, with a bounded number of parts in flight."""
    if executor == "ray":
        return _on_ray(work, parts)
    # Two at a time: one decodes while the other waits for the disk.
    threads = usable_cpus()
    return map_ordered(lambda part: work(part, threads), parts, 2)


def _on_ray(work: Work[Part, Result], parts: Iterable[Part]) -> Generator[Result, None, None]:
    import ray

    task = ray.remote(num_cpus=1, max_retries=3)(lambda part: work(part, 1))
    pending: deque[Any] = deque()

    def collect() -> Result:
        try:
            result: Result = ray.get(pending.popleft())
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, ColdsError | OSError):
                raise error.cause from None
            raise
        return result

    try:
        for part in parts:
            pending.append(task.remote(part))
            if len(pending) > 2 * max(1, ray.cluster_resources().get("CPU", 0)):
                yield collect()
        while pending:
            yield collect()
    finally:
        for reference in pending:
            ray.cancel(reference)
