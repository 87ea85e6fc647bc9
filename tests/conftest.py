import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that the conformance tests read."""
    folder = os.environ.get("COLDS_TEST_DATA")
    if not folder:
        pytest.skip("COLDS_TEST_DATA does not name the folder of public test data")
    return Path(folder).resolve(strict=True)


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, unchanged, to a file in a scratch folder."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
