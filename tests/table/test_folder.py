import pytest

import colds


@pytest.fixture
def scan(tmp_path):
    """Make empty files, scan them, and give the rows with paths relative again."""
    root = tmp_path / "set [1]"

    def scan(names, /, **patterns):
        for name in names.split():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        rows = colds.scan_folder(root, **patterns).collect().to_dicts()
        return [{k: v.replace(f"{root}/", "/") for k, v in row.items()} for row in rows]

    return scan


def test_a_class_for_each_folder_in_natural_order(scan):
    images = "cat/2.JPG cat/10.png cat/_DSC1.jpeg cat/more/1.webp dog/1.tif"
    clutter = "README.txt cat/Thumbs.db cat/.DS_Store cat/._2.JPG .ipynb_checkpoints/1.png"
    assert scan(f"{images} {clutter}") == [
        {"image": f"/{name}", "label": name[:3]} for name in images.split()
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("cat/1.png stray.png", "no class's folder"),
        ("train/cat/1.png val/cat/1.png", "splits and not classes"),
        ("yes/1.wav", "give a pattern"),
        ("", "no such folder"),
    ],
)
def test_a_folder_that_is_not_classes(scan, names, message):
    with pytest.raises(colds.DataError, match=message):
        scan(names)


def test_files_are_paired_by_their_field(scan):
    names = "a/010_10.png a/010_11.png f/010.png a/9_10.png a/9_11.png f/9.PNG a/notes.txt"
    assert scan(names, one="a/{id}_10.png", two="./a/{id}_11.png", flow="f\\{id}.png") == [
        {"one": "/a/9_10.png", "two": "/a/9_11.png", "flow": "/f/9.PNG", "id": "9"},
        {"one": "/a/010_10.png", "two": "/a/010_11.png", "flow": "/f/010.png", "id": "010"},
    ]


def test_a_file_belongs_to_the_pattern_that_spells_out_most(scan):
    assert scan("x.png x_mask.png", image="{id}.png", mask="{id}_mask.png") == [
        {"image": "/x.png", "mask": "/x_mask.png", "id": "x"}
    ]


def test_a_pattern_with_fewer_fields_is_shared(scan):
    rows = scan("s/s_1.png s/s_2.png s/map.png", map="{s}/map.png", frame="{s}/{s}_{t}.png")
    assert [(row["map"], row["t"]) for row in rows] == [("/s/map.png", "1"), ("/s/map.png", "2")]


def test_wildcards(scan):
    rows = scan("no/a.wav no/b/c.wav no/d.txt", clip="{label}/**/*.wav")
    assert rows == [{"clip": "/no/a.wav", "label": "no"}, {"clip": "/no/b/c.wav", "label": "no"}]


@pytest.mark.parametrize(
    ("names", "message", "culprit"),
    [
        ("a/1.png a/2.png b/1.png", "no partner 'b/2.png'", "a/2.png"),
        ("a/1.png b/1.png b/2.png", "no partner 'a/2.*'", "b/2.png"),
        ("a/1.jpg a/1.png b/1.png", "a/1.png also matches", "a/1.jpg"),
        ("a/1.png", "no file matches right", "set [1]"),
    ],
)
def test_a_missing_or_double_partner(scan, names, message, culprit):
    with pytest.raises(colds.DataError, match=message) as caught:
        scan(names, left="a/{id}.*", right="b/{id}.png")
    assert caught.value.path.endswith(culprit)


@pytest.mark.parametrize(
    "right", ["b/{id.png", "b/{}.png", "b/{id:03d}.png", "b/{left}.png", "b/{name}.png", "b/*", 3]
)
def test_wrong_patterns(scan, right):
    with pytest.raises(colds.SchemaError):
        scan("a/1.png b/1.png", left="a/{id}.png", right=right)


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    for name in ("set/cat", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "1.png").touch()
    (tmp_path / "set/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/cat/again").symlink_to(tmp_path / "set")
    assert colds.scan_folder(tmp_path / "set").collect()["label"].to_list() == ["cat", "dog"]


@pytest.mark.parametrize("patterns", [{}, {"image": "*/*.png"}])
def test_a_name_that_is_not_utf8_is_named(tmp_path, patterns):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat/caf\udce9.png").touch()
    with pytest.raises(colds.DataError, match=r"caf.*not UTF-8"):
        colds.scan_folder(tmp_path, **patterns)
