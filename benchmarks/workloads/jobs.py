"""`check` and `pack`, in Python and as commands, and how soon the other commands answer."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.race import Workload
from benchmarks.workloads import images
from benchmarks.workloads.commands import running
from benchmarks.workloads.images import CORES, MEAN, SIZE, STD, listed
from benchmarks.workloads.reading import CENSUS, HEADER, clean_lines, in_types

DUCKDB_TYPES = in_types(CENSUS, "INTEGER", None, "TEXT")


def _describe(folder, columns, times=1):
    """Repeats the table's rows, and saves its schema."""
    import colds

    header, rows = (folder / "table.csv").read_text().split("\n", 1)
    (folder / "table.csv").write_text(f"{header}\n{rows * times}")
    colds.Schema(columns).fit(folder / "table.csv").save(folder / "schema.toml")


def photos_and_schema(folder):
    import colds

    images.photo_files(folder)
    _describe(folder, {"image": colds.Image(size=SIZE, mean=MEAN, std=STD), "label": "int8"})


def icons_and_schema(folder, times=1):
    import colds

    images.tiny_files(folder)
    _describe(folder, {"image": colds.Image(dtype="float32"), "label": "int8"}, times)


def rgbd_and_schema(folder):
    import colds

    images.rgbd_files(folder)
    columns = {
        "image": colds.Image(size=(228, 304), dtype="float32"),
        "depth": colds.Depth(size=(55, 74), scale=0.0002, valid=True),
    }
    _describe(folder, columns | {"label": "int8"})


def census_and_schema(folder, times=1):
    import colds

    (folder / "table.csv").write_text(HEADER + "".join(clean_lines(1_000_000)))
    kinds = in_types(CENSUS, "int32", None, colds.Label())
    _describe(folder, kinds, times)


def shards_and_schema(folder, times=1):
    census_and_schema(folder)
    header, *lines = (folder / "table.csv").read_text().splitlines(keepends=True)
    (folder / "table.csv").unlink()
    for shard in range(2000 * times):
        first = shard * 100 % len(lines)
        (folder / f"part-{shard}.csv").write_text(header + "".join(lines[first : first + 100]))


def _in_threads(work, rows):
    """Many rows to a task, which halves the time for small files."""
    step = len(rows) // 96
    with ThreadPoolExecutor(CORES) as pool:
        parts = (rows[first : first + step] for first in range(0, len(rows), step))
        return [
            result for part in pool.map(lambda some: [*map(work, some)], parts) for result in part
        ]


def _opencv_decodes(content):
    import cv2
    import numpy as np

    if cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_8) is None:
        raise ValueError("damaged")
    return content


def verify_with_opencv(folder):
    """At an eighth of the size and in grey, the least that decodes every byte."""

    def verify(row):
        for path in row[:-1]:
            _opencv_decodes(Path(path).read_bytes())

    return len(_in_threads(verify, listed(Path(folder))))


def verify_with_pillow(folder):
    """`Image.verify` would pass a cut JPEG."""
    from PIL import Image

    def verify(row):
        for path in row[:-1]:
            with Image.open(path) as image:
                image.draft("L", (1, 1))
                image.load()

    return len(_in_threads(verify, listed(folder)))


def _colds_check(folder):
    import colds

    schema, rows = colds.Schema.load(folder / "schema.toml"), len(listed(folder))
    return lambda: rows - colds.check(folder / "table.csv", schema).height


for name, title, prepare in [
    ("check-photos", "Find the damaged among 500x375 JPEGs", photos_and_schema),
    ("check-tiny", "Find the damaged among 32x32 PNGs", icons_and_schema),
]:
    workload = Workload(name, title, prepare, rounds=3)
    workload.contender("colds")(_colds_check)
    workload.contender("OpenCV")(lambda folder: lambda: verify_with_opencv(folder))
    workload.contender("Pillow")(lambda folder: lambda: verify_with_pillow(folder))


shards = Workload("check-shards", "Every cell of 2,000 CSV files", shards_and_schema, rounds=3)


@shards.contender("colds")
def _(folder):
    import colds

    schema, rows = colds.Schema.load(folder / "schema.toml"), 100 * len([*folder.glob("*.csv")])
    return lambda: rows - colds.check(folder / "*.csv", schema).height


@shards.contender("DuckDB")
def _(folder):
    import duckdb

    def run():
        table = duckdb.read_csv(str(folder / "*.csv"), columns=DUCKDB_TYPES, header=True)
        return table.aggregate("count(COLUMNS(*))").fetchall()[0][0]

    return run


def _rows_in(folder):
    with open(folder / "table.csv", "rb") as lines:
        return sum(1 for _ in lines) - 1


def _command(name, *more, rows=_rows_in):
    def setup(folder):
        table = (folder / "table.csv", "-s", folder / "schema.toml")
        arguments = [argument.format(folder=folder) for argument in more]
        return running("-m", "colds", name, *table, *arguments, rows=rows(folder))

    return setup


def _script(code, rows=_rows_in):
    code = f"import sys; folder = sys.argv[1]; {code}"
    return lambda folder: running("-c", code, folder, rows=rows(folder))


def _once(folder):
    return 1


checked = Workload("cli-check", "`colds check` of RGB-D, with ranges", rgbd_and_schema, rounds=3)
checked.contender("colds")(_command("check"))
checked.contender("OpenCV, without ranges")(
    _script(f"from {__name__} import verify_with_opencv; verify_with_opencv(folder)")
)

title = "`colds check` of a million census rows, with ranges and classes"
described = Workload("cli-check-table", title, census_and_schema, rounds=3)
described.contender("colds")(_command("check"))
SUMMARY = ", ".join(
    f"min({name}), max({name}), count({name})" if kind is int else f"histogram({name})"
    for name, kind in CENSUS.items()
)
described.contender("DuckDB")(
    _script(
        f"import duckdb; t = duckdb.read_csv(folder + '/table.csv', dtype={DUCKDB_TYPES}); "
        f"print(t.aggregate({SUMMARY!r}).fetchall())"
    )
)


def _writing(write):
    """`write(folder, out)` gives its number of rows. All end with their files on the disk."""

    def setup(folder):
        def run():
            with tempfile.TemporaryDirectory(dir=folder) as out:
                rows = write(folder, Path(out))
                for path in filter(Path.is_file, Path(out).rglob("*")):
                    with path.open("rb") as file:
                        os.fsync(file.fileno())
                return rows

        return run

    return setup


def _colds_pack(folder, out):
    import colds

    return colds.pack(folder / "table.csv", colds.Schema.load(folder / "schema.toml"), out).rows


def _verified_files(folder):
    """As in a pack, each file is decoded once before it is stored."""
    import pyarrow as pa

    rows = listed(folder)
    contents = _in_threads(lambda row: _opencv_decodes(Path(row[0]).read_bytes()), rows)
    paths, labels = zip(*rows, strict=True)
    return pa.table({"image": contents, "path": paths, "label": labels})


def _lance(folder, out):
    import lance

    return lance.write_dataset(_verified_files(folder), out / "lance").count_rows()


def _datasets(folder, out):
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HOME=str(folder / "hf"))
    import datasets

    datasets.disable_progress_bars()
    rows = datasets.Dataset(_verified_files(folder), fingerprint="none")
    rows = rows.cast_column("image", datasets.Image())
    rows.to_parquet(out / "rows.parquet")
    return len(rows)


for name, title, prepare in [
    ("pack-photos", "Verify and store 500x375 JPEGs", photos_and_schema),
    ("pack-tiny", "Verify and store 32x32 PNGs", icons_and_schema),
]:
    workload = Workload(name, title, prepare, rounds=2, tenfold=False)
    workload.contender("colds")(_writing(_colds_pack))
    workload.contender("OpenCV + Lance")(_writing(_lance))
    workload.contender("OpenCV + datasets")(_writing(_datasets))

title = "`colds pack` of a million census rows"
stored = Workload("cli-pack", title, census_and_schema, rounds=3)
stored.contender("colds")(_command("pack", "-o", "{folder}/pack", "--overwrite"))
stored.contender("DuckDB")(
    _script(
        f"import duckdb; t = duckdb.read_csv(folder + '/table.csv', dtype={DUCKDB_TYPES}); "
        "t.write_parquet(folder + '/duck.parquet', compression='zstd')"
    )
)

drawn = Workload("cli-preview", "`colds preview` of 12 photos", photos_and_schema, rounds=1)
drawn.contender("colds")(_command("preview", "-o", "{folder}/preview.png", rows=_once))
drawn.contender("torchvision")(
    _script(
        "from torchvision import io, utils; from torchvision.transforms.v2 import Resize; "
        f"some = [Resize({SIZE})(io.decode_image(f'{{folder}}/{{n}}.jpg')) for n in range(12)]; "
        "io.write_png(utils.make_grid(some, 6), folder + '/grid.png')",
        rows=_once,
    )
)

timed = Workload("cli-bench", "`colds bench`, beyond its timed run", photos_and_schema, rounds=3)
timed.contender("colds")(_command("bench", "--seconds", "0.01", rows=_once))


def no_input(folder):
    pass


shown = Workload("cli-demo", "`colds demo` in an empty folder", no_input, rounds=3)


@shown.contender("colds")
def _(folder):
    def run():
        shutil.rmtree(folder / "demo", ignore_errors=True)
        return running("-m", "colds", "demo", folder / "demo")()

    return run


helped = Workload("cli-help", "`colds --help`", no_input)
helped.contender("colds")(lambda folder: running("-m", "colds", "--help"))
helped.contender("python only")(lambda folder: running("-c", "pass"))
