import pytest

from colds.files import replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(write, tmp_path):
    path = write("old")
    with pytest.raises(OSError, match="full"), replacing(path) as temporary:
        temporary.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_mode_and_its_links(write, tmp_path):
    path = write("old")
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    with replacing(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
