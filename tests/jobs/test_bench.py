import itertools
from types import SimpleNamespace

import pytest

import colds
from colds import Image, Schema
from colds.jobs import bench as module
from tests.pictures import noise, saved


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a test says so, and by a tick at each look."""
    clock, ticks = SimpleNamespace(now=0.0), itertools.count()
    clock.perf_counter = clock.process_time = lambda: clock.now + next(ticks) * 1e-9
    monkeypatch.setattr(module, "time", clock)
    return clock


def test_a_slow_transform_is_the_limit(clock):
    def transform(row, rng):
        clock.now += 0.25
        return row

    table = {"x": [saved(noise(4, 4, 3))] * 5}
    timing = colds.bench(
        table, Schema({"x": Image()}), seconds=3, batch_size=2, transform=transform, workers=0
    )
    assert timing.limit == "transform"
    assert (timing.rows_per_second, timing.stages["transform"]) == pytest.approx((4, 0.25))
    assert "NumPy" in timing.advice[0]


def test_slow_decoding_is_told_from_reading(clock, write):
    def decode(content):
        clock.now += 0.5
        return [1]

    table = {"x": [str(write("", "a.bin"))] * 3}
    timing = colds.bench(table, Schema({"x": colds.File(decode=decode)}), workers=0)
    assert timing.stages == pytest.approx({"read files": 0, "decode 'x'": 0.5}, abs=1e-6)
    assert "The limit: decode 'x'." in repr(timing)


def test_a_bad_file_is_named_or_skipped(write):
    table = {"x": [str(write(saved(noise(4, 4, 3)), "a.png")), "absent.png"]}
    schema = Schema({"x": Image(size=2)})
    with pytest.raises(colds.DataError, match="absent.png"):
        colds.bench(table, schema, seconds=0.01)
    assert colds.bench(table, schema, seconds=0.01, max_errors=1).stages["decode 'x'"] > 0
