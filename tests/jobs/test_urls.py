"""Tables, media and packs on a web server, and the rule on URLs in cells."""

import polars as pl
import pytest

import colds
from colds import DataError, SchemaError
from tests.media_sets import batches, scene_schema, write_scenes
from tests.web_server import Server, running
from tests.web_server import web as web

SCHEMA = scene_schema()
IMAGES = colds.Schema({"rgb": colds.Image()})


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path)


@pytest.fixture
def other(web, tmp_path):
    """A second host, which nobody has allowed."""
    with running(Server(tmp_path)) as server:
        yield server


def test_a_remote_table_and_its_media_load(web, scenes):
    expected, url = batches(scenes, SCHEMA), f"{web.url}/scenes.csv"
    assert batches(url, SCHEMA) == expected
    assert batches(colds.scan(url, SCHEMA), SCHEMA) == expected
    assert batches(scenes, SCHEMA, root=web.url) == expected


def test_a_remote_pack_loads_and_its_queries_fetch_no_media(web, scenes, tmp_path):
    colds.pack(scenes, SCHEMA, tmp_path / "pack")
    (shard,) = (tmp_path / "pack").glob("*.parquet")
    cells = colds.scan(f"{web.url}/pack").collect()["rgb"]
    ranges = [request.headers["Range"] for request in web.requests if request.headers["Range"]]
    fetched = [range(*map(int, text[6:].split("-"))) for text in ranges]
    offsets = [int(cell.split("\0")[2]) for cell in cells]
    assert shard.read_bytes()[offsets[0] :].startswith(b"\x89PNG")
    assert not any(offset in span for offset in offsets for span in fetched)
    assert batches(f"{web.url}/pack") == batches(scenes, SCHEMA)


def test_odd_names_under_a_web_root_stay_names(web, scenes, tmp_path):
    names = ["a b.png", "100%25.png", "what?.png", "#1.png", "é+.png"]
    for row, name in enumerate(names):
        (tmp_path / f"rgb/{row}.png").rename(tmp_path / name)
    table = pl.DataFrame({"rgb": names})
    assert batches(table, IMAGES, root=web.url) == batches(table, IMAGES, root=tmp_path)


def test_credentials_reach_no_pack_and_no_report(web, scenes, tmp_path):
    url = web.url.replace("//", "//me:SECRET@") + "/scenes.csv?sig=SECRET"
    schema = SCHEMA | {"built": colds.Image(path=web.url + "/rgb/{id}.png?sig=SECRET")}
    colds.pack(url, schema, tmp_path / "pack")
    assert all(request.path.endswith("?sig=SECRET") for request in web.requests)
    assert "SECRET" not in str(pl.read_parquet(tmp_path / "pack/*.parquet").rows())
    assert b"SECRET" not in b"".join(file.read_bytes() for file in (tmp_path / "pack").iterdir())
    (tmp_path / "rgb/3.png").unlink()
    report = colds.check(url, SCHEMA)
    assert report["path"].to_list() == [f"{web.url}/rgb/3.png"]
    assert "SECRET" not in str(report.rows())


def test_a_schema_refuses_a_password(web):
    with pytest.raises(SchemaError, match="root=") as caught:
        colds.Image(path=web.url.replace("//", "//me:SECRET@") + "/{id}.png")
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    "cell",
    [
        "{other}/rgb/0.png",
        "{OTHER}/rgb/0.png",
        "./{other}/rgb/0.png",
        "file://{other}/rgb/0.png",
        "{web}@{other_host}/rgb/0.png",
        "{other}#@{web_host}/rgb/0.png",
        "{other}\\@{web_host}/rgb/0.png",
        "0.png\0{other}/rgb/0.png\0" + "0\0" + "9\0" + "9",
    ],
)
def test_a_url_in_a_cell_is_not_fetched_from_another_host(web, other, scenes, tmp_path, cell):
    cell = cell.format(
        web=web.url,
        other=other.url,
        OTHER=other.url.upper(),
        web_host=web.url[7:],
        other_host=other.url[7:],
    )
    table = pl.DataFrame({"rgb": [cell]})
    table.write_parquet(tmp_path / "t.parquet")
    for source in (table, table.select(pl.concat_list("rgb")), tmp_path / "t.parquet"):
        for root in (None, web.url):
            with pytest.raises(DataError, match="not allowed"):
                batches(source, IMAGES, root=root)
    with pytest.raises(DataError, match="not allowed"):
        colds.parse([{"rgb": cell}], IMAGES)
    assert not other.requests


def test_a_host_is_allowed_by_root_hosts_or_a_template(web, scenes, write):
    listed = write(f"id,rgb\n0,{web.url}/rgb/0.png\n")
    expected = batches({"rgb": ["rgb/0.png"]}, IMAGES, root=scenes.parent)
    assert batches(listed, IMAGES, root=web.url) == expected
    for kind in [
        colds.Image(hosts=[web.url]),
        colds.Image(hosts=[web.url.removeprefix("http://")]),
        colds.Image(path=web.url + "/rgb/{id}.png"),
    ]:
        assert batches(listed, colds.Schema({"rgb": kind})) == expected


def test_a_host_that_one_call_allowed_is_not_open_to_other_files_or_requests(web, scenes, write):
    batches(scenes, SCHEMA, root=web.url)
    with pytest.raises(DataError, match="not allowed"):
        batches(write(f"rgb\n{web.url}/rgb/0.png\n"), IMAGES)
    with pytest.raises(DataError, match="not allowed"):
        colds.parse([{"rgb": f"{web.url}/rgb/0.png"}], IMAGES)
