import base64
import json
import os
import sys
import threading
import traceback

import pytest

from colds import ColdsError, DataError, SchemaError
from colds.files import display, list_files, open_file, read_bytes, remote, start_reads
from tests.web_server import web as web

CONTENT = bytes(range(256)) * 100


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
def test_a_url_reads_like_the_file(web, write, ranges, content):
    write(content, "a/é b#1.bin")
    web.ranges = ranges
    (url,) = list_files(f"{web.url}/a/x/../é%20b%231.bin")
    assert read_bytes(url) == content
    with open_file(url) as file:
        assert file.read(10) == content[:10]
        assert file.seek(0, os.SEEK_END) == len(content)
        file.seek(300)
        assert file.read() == content[300:]


def test_a_file_that_changes_is_not_read_as_a_mix(web, write):
    path = write(CONTENT, "a")
    with open_file(f"{web.url}/a") as file:
        os.utime(path, (1, 1))
        with pytest.raises(DataError, match="changed"):
            file.read(10)


def test_a_passing_failure_is_retried(web, write):
    write(CONTENT, "a")
    web.intercept = lambda _: len(web.requests) < 3 and 503
    assert read_bytes(f"{web.url}/a") == CONTENT


def test_retries_end(web):
    web.intercept = lambda _: 503
    with pytest.raises(DataError, match="503 Service Unavailable"):
        read_bytes(f"{web.url}/a")
    assert len(web.requests) == 1 + remote.RETRIES["max_retries"]


def test_a_silent_server_times_out(web, monkeypatch):
    monkeypatch.setitem(remote.CLIENT, "read_timeout", "20ms")
    done = threading.Event()
    web.intercept = lambda _: done.wait(30) and 500
    with pytest.raises(DataError, match="timed out"):
        read_bytes(f"{web.url}/a")
    done.set()


def test_reads_are_in_flight_together(web, write):
    urls = [f"{web.url}/{write(str(number), str(number)).name}" for number in range(32)]
    everybody = threading.Barrier(len(urls), timeout=30)
    web.intercept = lambda _: everybody.wait() < 0
    collect = start_reads(urls)
    assert [int(collect(url)) for url in urls] == list(range(32))
    assert collect(str(write("local"))) == b"local"


def test_a_password_and_a_token_reach_the_server(web, write):
    write(CONTENT, "a")
    assert read_bytes(web.url.replace("//", "//me:word@") + "/a?sig=x%2By") == CONTENT
    assert web.requests[0].path == "/a?sig=x%2By"
    assert base64.b64decode(web.requests[0].headers["Authorization"][6:]) == b"me:word"


@pytest.mark.parametrize("status", [400, 401, 403, 404, 500])
def test_no_message_holds_a_secret(web, status):
    web.intercept = lambda _: status
    url = web.url.replace("//", "//me:SECRET@") + "/a?sig=SECRET"
    with pytest.raises(DataError) as caught:
        read_bytes(url)
    assert caught.value.path == f"{web.url}/a"
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("s3://key:a/b+c@bucket/x", "s3://bucket/x"),
        ("https://me:p@ss@host/x?token=1", "https://host/x"),
        ("https://host:8443/a@2x.png", "https://host:8443/a@2x.png"),
        ("s3://bucket/what?.png", "s3://bucket/what?.png"),
        ("/a:b@c?d", "/a:b@c?d"),
    ],
)
def test_display_drops_secrets_and_nothing_else(location, shown):
    assert display(location) == shown


def test_keys_in_a_bucket_url_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(SchemaError, match=r"^s3://bucket/x: keys belong in the environment"):
        read_bytes("s3://key:secret@bucket/x")


def test_the_missing_extra_is_named(web, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(ColdsError, match=r'pip install "\.\[remote\]"'):
        read_bytes(f"{web.url}/a")


def test_google_storage(web, write, monkeypatch):
    account = {"gcs_base_url": web.url, "disable_oauth": True}
    account |= dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
    for name in [name for name in os.environ if name.startswith("GOOGLE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps(account))
    monkeypatch.setenv("GCE_METADATA_HOST", web.url.removeprefix("http://"))
    monkeypatch.setenv("GCE_METADATA_IP", web.url.removeprefix("http://"))
    write(CONTENT, "bucket/a/b.bin")
    (url,) = list_files("gs://bucket/a/b.bin")
    with open_file(url) as file:
        assert file.read() == CONTENT
