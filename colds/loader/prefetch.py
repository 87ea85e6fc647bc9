"""Keep a bounded number of jobs ahead of the consumer."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from colds.files.read import REQUESTS_IN_FLIGHT
from colds.loader.batches import Batches, Made, Starter
from colds.loader.schedule import Run
from colds.loader.workers import Job, Workers

MOST_BYTES_AHEAD = 1 << 30  # a single batch may exceed it
_CHEAP_BYTES_AHEAD = 48 << 20  # so much is always worth it: it hides slow reads and slow rows
_MOST_CHEAP_JOBS = 32


def prefetched(
    batches: Batches,
    starters: Iterator[tuple[Run, Starter]],
    workers: Workers,
    prefetch: int | None,
) -> Iterator[tuple[Run, Made]]:
    pending: deque[tuple[Run, Job[Made]]] = deque()
    parts_per_job = 1

    def submit(spread: int) -> bool:
        nonlocal parts_per_job
        if (starter := next(starters, None)) is None:
            return False
        run, job = starter[0], starter[1](spread)
        parts_per_job = len(job.parts)
        pending.append((run, workers.submit(job)))
        return True

    def depth() -> int:
        steps = batches.steps_per_job()
        job_bytes = batches.pace.row_bytes * batches.schedule.batch_size * steps
        if not workers.count or not job_bytes:
            return 0
        affordable = max(1, int(MOST_BYTES_AHEAD / job_bytes))
        if prefetch is not None:
            return min(-(-prefetch // steps), affordable)
        busy = -(-workers.count // parts_per_job) + 1
        if batches.remote:
            busy += -(-REQUESTS_IN_FLIGHT // batches.schedule.batch_size)
        cheap = min(_MOST_CHEAP_JOBS // steps, int(_CHEAP_BYTES_AHEAD / job_bytes))
        return min(max(busy, cheap), affordable)

    def top_up() -> None:
        wanted = depth()
        while len(pending) < wanted and submit(workers.count // wanted):
            pass

    while pending or submit(workers.count):
        top_up()
        run, job = pending.popleft()
        ready = [(run, job.result())]
        del job
        top_up()
        yield ready.pop()  # so that the consumer alone holds the batch
