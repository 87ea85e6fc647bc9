import os
import uuid

import pytest

import colds
from colds import DataError, SchemaError
from colds.files import list_files, remote
from tests.media_sets import batches, scene_schema, write_scenes

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]

SCHEMA = scene_schema()
SECRET = "dummy-secret-key"


@pytest.fixture(scope="module")
def s3():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy-key")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_REGION", "us-east-1")
        import boto3
        from moto.server import ThreadedMotoServer

        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
        server.stop()
        remote._store.cache_clear()


@pytest.fixture
def bucket(s3, tmp_path):
    """Holds the scenes under `data/`."""
    name = uuid.uuid4().hex
    s3.create_bucket(Bucket=name)
    write_scenes(tmp_path)
    for file in tmp_path.rglob("*.*"):
        s3.upload_file(file, name, f"data/{file.relative_to(tmp_path)}")
    return name


def keys(s3, bucket, prefix):
    found = s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
    return [item["Key"].removeprefix(prefix) for item in found]


@pytest.mark.parametrize("source", ["data/scenes.csv", "data", "data/", "data/*.csv", "**/s*.csv"])
def test_a_table_and_its_media_load(bucket, tmp_path, source):
    assert batches(f"s3://{bucket}/{source}", SCHEMA) == batches(tmp_path / "scenes.csv", SCHEMA)


def test_listing_follows_the_local_rules(s3, bucket):
    for name in ["", "part-10.csv", "part-2.csv", "_SUCCESS", "h[1] é%.csv", "old/part-1.csv"]:
        s3.put_object(Bucket=bucket, Key=f"t/{name}", Body=b"n\n1\n" * bool(name))
    folder = f"s3://{bucket}/t"
    names = ["h[1] é%.csv", "part-2.csv", "part-10.csv"]
    assert list_files(folder) == list_files(f"{folder}/*") == [f"{folder}/{n}" for n in names]
    assert colds.scan(f"{folder}/h[1] é%.csv").collect().rows() == [(1,)]
    with pytest.raises(DataError, match="no file matches"):
        list_files(f"{folder}/*.tsv")


def test_a_pack_goes_from_bucket_to_bucket(s3, bucket, tmp_path):
    source, out = f"s3://{bucket}/data/scenes.csv", f"s3://{bucket}/pack"
    colds.pack(source, SCHEMA, out, shard_rows=5)
    colds.pack(tmp_path / "scenes.csv", SCHEMA, tmp_path / "pack", shard_rows=5)
    stored = {
        name: s3.get_object(Bucket=bucket, Key=f"pack/{name}")["Body"].read()
        for name in keys(s3, bucket, "pack/")
    }
    assert stored == {file.name: file.read_bytes() for file in (tmp_path / "pack").iterdir()}
    assert SECRET.encode() not in b"".join(stored.values())
    assert (
        batches(out) == batches(colds.scan(out), colds.Schema.load(out)) == batches(source, SCHEMA)
    )
    assert colds.check(out).is_empty()


def test_a_pack_in_a_bucket_is_all_or_nothing(s3, bucket, tmp_path):
    source, out = f"s3://{bucket}/data/scenes.csv", f"s3://{bucket}/pack"
    for taken in (f"s3://{bucket}", f"s3://{bucket}/data", source):
        with pytest.raises(SchemaError, match="not a pack"):
            colds.pack(source, SCHEMA, taken, overwrite=True)
    colds.pack(source, SCHEMA, out)
    expected = batches(out)
    s3.delete_object(Bucket=bucket, Key="data/rgb/11.png")
    with pytest.raises(DataError, match=f"s3://{bucket}/data/rgb/11.png"):
        colds.pack(source, SCHEMA, out, shard_rows=4, overwrite=True)
    assert len(keys(s3, bucket, "pack/.unfinished/")) == 2
    assert batches(out) == expected

    s3.upload_file(tmp_path / "rgb/11.png", bucket, "data/rgb/11.png")
    colds.pack(source, SCHEMA, out, shard_rows=4, overwrite=True)
    assert batches(out) == expected
    _, *shards = keys(s3, bucket, "pack/")
    assert len(shards) == 3
    s3.delete_object(Bucket=bucket, Key=f"pack/{shards[1]}")
    with pytest.raises(DataError, match="shard is missing"):
        batches(out)


def test_a_local_table_reads_a_bucket_only_where_allowed(bucket, write):
    table = write(f"rgb\ns3://{bucket}/data/rgb/0.png\n")
    schema = SCHEMA.select("rgb")
    with pytest.raises(DataError, match="not allowed"):
        batches(table, schema)
    assert len(batches(table, schema, root=f"s3://{bucket}")) == 2


def test_a_public_bucket_needs_no_credentials(s3, bucket, monkeypatch):
    s3.put_object(Bucket=bucket, Key="open.csv", Body=b"n\n1\n", ACL="public-read")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert colds.scan(f"s3://{bucket}/open.csv").collect().rows() == [(1,)]
    with pytest.raises(DataError, match="denied"):
        colds.scan(f"s3://{bucket}/data/scenes.csv")
