from collections import Counter

import numpy as np
import polars as pl
import pytest

import colds
from colds.schema import classes
from colds.schema.lookup import Lookup


@pytest.mark.parametrize("known", [0, 5, 2047, 30_000])
@pytest.mark.parametrize("cells", [3, 50_000])
def test_lookup_equals_a_dict(known, cells):
    texts = [None, "", *(f"name {number}" for number in range(known))][:known]
    codes = {text: 7 * place for place, text in enumerate(texts)}
    numbers = np.random.default_rng(0).integers(known + 50, size=cells)
    asked = [None, "", *(f"name {number}" for number in numbers)]
    lookup = Lookup(pl.Series(texts, dtype=pl.String), np.array([*codes.values()], np.uint32))
    found, unknown = lookup.find(pl.Series(asked))
    found = found.astype(object)
    found[unknown] = None
    assert found.tolist() == [codes.get(text) for text in asked]


def test_texts_with_one_hash_get_another_seed(monkeypatch):
    real = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda cells, seed: real(cells, seed) * bool(seed) | 1)
    found, unknown = Lookup(pl.Series(["a", "b"]), np.arange(2)).find(pl.Series(["b", "a"] * 600))
    assert (found.tolist(), len(unknown)) == ([1, 0] * 600, 0)


@pytest.mark.parametrize("most_uncounted", [10, 10**6])
def test_many_classes_are_counted_and_encoded(write, monkeypatch, most_uncounted):
    monkeypatch.setattr(classes, "_MOST_UNCOUNTED", most_uncounted)
    rng = np.random.default_rng(0)
    parts = [rng.integers(top, size=30_000) for top in (60_000, 20, 60_000)]
    files = [
        write("item\n" + "".join(f"i{number}\n" for number in part), f"{index}.csv")
        for index, part in enumerate(parts)
    ]
    names = [f"i{number}" for number in np.concatenate(parts)]
    kept = sorted(name for name, count in Counter(names).items() if count >= 2)
    sources = [colds.scan(file) for file in files]
    schema = colds.Schema({"item": colds.Label(min_count=2)}).fit(sources)
    assert list(schema["item"].classes) == kept
    ids = {name: place for place, name in enumerate(kept)}
    batch = colds.Loader(files, schema, len(names)).peek()
    assert batch["item"].tolist() == [ids.get(name, len(kept)) for name in names]
