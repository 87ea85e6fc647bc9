"""Every row exactly once an epoch, on any number of ranks, and after any resume."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colds
from colds.loader.weights import WeightedRows
from colds.seeding import permutation, random_bits, stream_key

IDS = colds.Schema({"id": "int64"})
LASTS = ["keep", "drop", "wrap", "pad"]


def loader(rows, batch_size=4, **options):
    return colds.Loader(pl.DataFrame({"id": np.arange(rows)}), IDS, batch_size, **options)


def real_ids(batch):
    return batch["id"][batch.get("row_valid", slice(None))].tolist()


def ids(batches):
    return [real_ids(batch) for batch in batches]


def flat(batches):
    return [row for batch in ids(batches) for row in batch]


def test_each_last():
    assert ids(loader(6)) == [[0, 1, 2, 3], [4, 5]]
    assert ids(loader(6, last="drop", epochs=2)) == [[0, 1, 2, 3]] * 2
    assert ids(loader(6, last="wrap", epochs=2)) == [[0, 1, 2, 3], [4, 5, 0, 1], [2, 3, 4, 5]]
    assert ids(loader(2, 5, last="wrap")) == [[0, 1, 0, 1, 0]]
    padded = list(loader(6, last="pad"))[1]
    assert padded["id"].tolist() == [4, 5, 0, 0]
    assert padded["row_valid"].tolist() == [True, True, False, False]


def test_wrap_borrows_from_the_next_epochs_own_order():
    plain = flat(loader(10, shuffle=True, epochs=3))
    assert flat(loader(10, shuffle=True, epochs=2, last="wrap", batch_size=7)) == plain[:21]


def test_each_for_is_a_new_epoch_and_reset_goes_back():
    one = loader(50, shuffle=True, seed=3)
    first, second = flat(one), flat(one)
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second
    assert one.epoch == 2
    assert flat(loader(50, shuffle=True, seed=3, epochs=2)) == first + second
    assert flat(loader(50, shuffle=True, seed=4)) not in (first, second)
    one.reset()
    assert flat(one) == first


def test_a_for_after_break_starts_the_next_epoch_and_peek_moves_nothing():
    one = loader(50, shuffle=True)
    for _ in one:
        break
    state, peeked = one.state_dict(), real_ids(one.peek())
    assert one.state_dict() == state
    after = ids(one)
    assert after[0] == peeked
    assert after == ids(loader(50, shuffle=True, epochs=2))[13:]


def test_for_ever_has_no_length():
    endless = loader(6, epochs=None)
    batches = iter(endless)
    assert [len(next(batches)["id"]) for _ in range(7)] == [4, 2, 4, 2, 4, 2, 4]
    assert (endless.epoch, endless.steps_per_epoch) == (3, 2)
    with pytest.raises(TypeError, match="steps_per_epoch"):
        len(endless)


@pytest.mark.parametrize("last", LASTS)
def test_an_empty_table_has_no_batches(last):
    assert list(loader(0, last=last)) == list(iter(loader(0, last=last, epochs=None))) == []


@settings(max_examples=150)
@given(st.integers(1, 90), st.integers(1, 6), st.integers(1, 8), st.sampled_from(LASTS))
def test_ranks_cover_the_rows_exactly_in_equal_steps(rows, size, world, last):
    def ranks():
        options = {"shuffle": True, "last": last, "world_size": world, "workers": 0}
        return [loader(rows, size, rank=rank, **options) for rank in range(world)]

    steps = -(-rows // (size * world))
    if (last == "keep" and rows < steps * world) or (last == "drop" and rows < size * world):
        with pytest.raises(colds.SchemaError, match="last"):
            ranks()
        return
    loaders = ranks()
    batches = [ids(each) for each in loaders]
    assert {len(each) for each in batches} == {len(loaders[0])}
    seen = [row for step in zip(*batches, strict=True) for batch in step for row in batch]
    whole_steps = {"drop": rows // (size * world), "wrap": steps}
    count = whole_steps[last] * size * world if last in whole_steps else rows
    assert seen == flat(loader(rows, 64, shuffle=True, epochs=50, workers=0))[:count]
    sizes = {len(batch) for each in batches for batch in each}
    assert max(sizes) <= size
    assert last == "pad" or min(sizes) >= 1


@pytest.mark.parametrize("last", LASTS)
@pytest.mark.parametrize(("rows", "world"), [(13, 1), (12, 1), (25, 3)])
@pytest.mark.parametrize("weights", [None, "id"])
def test_resuming_at_every_step(last, rows, world, weights):
    def make():
        options = {"epochs": 3, "last": last, "rank": world - 1, "world_size": world}
        return loader(rows, shuffle=True, weights=weights, **options)

    original = make()
    states, batches = [original.state_dict()], []
    for batch in original:
        batches.append(real_ids(batch))
        states.append(json.loads(json.dumps(original.state_dict())))
    following = ids(original)
    for step, state in enumerate(states):
        resumed = make()
        resumed.load_state_dict(state)
        if step < len(batches):
            assert ids(resumed) == batches[step:]
        assert ids(resumed) == following


def test_resuming_under_another_world_size_and_batch_size():
    before = [loader(101, shuffle=True, rank=rank, world_size=2) for rank in range(2)]
    seen = [row for each in before for row in flat(b for _, b in zip(range(5), each, strict=False))]
    assert before[0].state_dict() == before[1].state_dict()
    for rank in range(3):
        after = loader(101, 5, shuffle=True, rank=rank, world_size=3)
        after.load_state_dict(before[0].state_dict())
        seen += flat(after)
    assert sorted(seen) == list(range(101))


def test_resuming_works_on_none_of_the_rows_before():
    touched = []
    first = loader(1000, transform=lambda row, rng: touched.append(row["id"]) or row)
    first.load_state_dict(first.state_dict() | {"row": 992})
    assert flat(first) == sorted(touched) == list(range(992, 1000))


def test_a_state_is_refused_for_another_seed_order_or_table():
    state = loader(20, shuffle=True).state_dict()
    reversed_table = pl.DataFrame({"id": np.arange(20)[::-1]})
    for other, cause in [
        (loader(20, shuffle=True, seed=1), "another seed"),
        (loader(20), "shuffle"),
        (loader(21, shuffle=True), "number of rows"),
        (colds.Loader(reversed_table, IDS, shuffle=True), "other values"),
    ]:
        with pytest.raises(colds.SchemaError, match=cause):
            other.load_state_dict(state)
    for change, cause in [({"version": 2}, "Upgrade"), ({"row": 20}, "damaged")]:
        with pytest.raises(colds.SchemaError, match=cause):
            loader(20, shuffle=True).load_state_dict(state | change)


def test_a_version_1_state_goes_on_where_it_stopped():
    """Users hold such states. Neither the state nor the rows may change."""
    table = {
        "id": range(10),
        "x": np.arange(10) / 4,
        "name": list("abcdefghij"),
        "y": list("ab") * 5,
    }
    x = colds.Column(normalize="standard", mean=1, std=3)
    schema = IDS | {"x": x, "name": "string", "y": colds.Label(classes=["a", "b"])}
    resumed = colds.Loader(table, schema, 4, shuffle=True, seed=7, epochs=2)
    resumed.load_state_dict(
        {
            "version": 1,
            "seed": 7,
            "order": "shuffled",
            "rows": 10,
            "table": "107f34fb8fa4c2aa",
            "epoch": 0,
            "row": 4,
            "first_epoch": 0,
        }
    )
    assert flat(resumed) == [4, 2, 0, 1, 7, 9, 8, 9, 0, 5, 4, 6, 1, 3, 2, 7]


def test_random_bits_are_splitmix64():
    # The first outputs of the reference generator for the seed 1234567.
    assert random_bits(1234567, [1, 2]).tolist() == [6457827717110365317, 3203168211198807973]


def test_shuffles_are_uniform():
    orders = np.array([permutation(stream_key(0, epoch), 4) for epoch in range(4800)])
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert ((counts - 200) ** 2 / 200).sum() < 50  # chi-squared with 23 degrees, at 0.999


def test_a_launcher_must_be_acknowledged(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    with pytest.raises(colds.SchemaError, match='world_size="auto"'):
        loader(8)
    assert flat(loader(8, world_size="auto")) == [4, 5, 6, 7]
    assert flat(loader(8, world_size=1)) == list(range(8))
    with pytest.raises(colds.SchemaError, match="rank"):
        loader(8, world_size=3)


RANK_OF_A_JOIN = """
import sys, numpy as np, polars as pl, colds
left = pl.LazyFrame({"id": np.arange(500_000), "key": np.arange(500_000) * 7 % 400_000})
right = pl.LazyFrame({"key": np.arange(400_000), "x": np.arange(400_000) % 13})
schema = colds.Schema({"id": "int64", "x": "int64"})
loader = colds.Loader(
    left.join(right, on="key"), schema, 999, shuffle=True, rank=int(sys.argv[1]), world_size=3
)
batches = [batch["id"] for batch in loader]
np.savez(sys.argv[2], ids=np.concatenate(batches), steps=len(batches))
"""


def test_ranks_in_their_own_processes_share_out_a_large_join(tmp_path, monkeypatch):
    results = []
    for rank in range(3):
        monkeypatch.setenv("POLARS_MAX_THREADS", str(rank + 1))
        out = tmp_path / f"{rank}.npz"
        subprocess.run([sys.executable, "-c", RANK_OF_A_JOIN, str(rank), out], check=True)
        with np.load(out) as saved:
            results.append(dict(saved))
    assert len({int(each["steps"]) for each in results}) == 1
    assert np.array_equal(np.sort(np.concatenate([r["ids"] for r in results])), np.arange(500_000))


def test_weights_are_drawn_with_replacement():
    table = {"id": np.arange(4000) % 4, "weight": np.tile([0, 1, 3, 0], 1000)}
    drawn = np.bincount(flat(colds.Loader(table, IDS, 500, weights="weight")), minlength=4)
    assert drawn[0] == drawn[3] == 0
    assert abs(drawn[2] - 3000) < 100
    with pytest.raises(colds.DataError, match="row 1, column 'weight': -1 is not a weight"):
        colds.Loader({"id": [0, 1], "weight": [1, -1]}, IDS, weights="weight")


def test_balanced_weights_even_out_the_classes():
    schema = colds.Schema({"y": colds.Label(classes=["rare", "usual"])}, target="y")
    table = {"y": ["rare"] * 40 + ["usual"] * 3960}
    drawn = np.concatenate([y for _, y in colds.Loader(table, schema, 500, weights="balanced")])
    assert abs(drawn.mean() - 0.5) < 0.03


@pytest.mark.parametrize("rows", [1, 2, 7, 1000])
@pytest.mark.parametrize("power", [0, 1, 30])
def test_weighted_rows_equal_a_binary_search(rows, power):
    rng = np.random.default_rng(rows)
    weights = rng.random(rows) ** power * (rng.random(rows) < 0.7)
    weights[rows // 2] = 1
    chance = np.append(rng.random(5000), [*np.arange(1024) / 1024, 1 - 2**-53])
    ends = weights.cumsum()
    expected = ends.searchsorted(chance * ends[-1], side="right")
    assert np.array_equal(WeightedRows(weights).rows(chance), expected)


def test_missing_targets_are_balanced_apart_from_the_first_class():
    schema = colds.Schema({"x": colds.Label(classes=["a", "b"], valid=True)}, "x")
    table = {"x": ["a", "b"] * 150 + [None] * 2700}
    _, target = colds.Loader(table, schema, 3000, weights="balanced").peek()
    drawn = np.bincount(np.where(target["x_valid"], target["x"], 2))
    assert np.abs(drawn - 1000).max() < 100
