"""Random tables against Python's csv module, and random bytes against a plain state machine."""

import csv
import io
import itertools
import os
import random

import polars as pl
import pytest

from colds import DataError
from colds.schema.csv_options import CsvOptions
from colds.table.csv import CsvReader, blocks, repair
from colds.table.formats.base import Expected
from colds.table.shards import blocks_of, shape_of

ROUNDS = int(os.environ.get("COLDS_FUZZ_ROUNDS", "100"))
BITS = ["a", "b", "x^", "7", "é", " ", "\u00a0", "\t", ",", ";", '"', "'", "\\", "\n", "\r", "#"]


def read(path, expected, block_bytes, wanted=None):
    """Trimmed rows with their lines, and the lines of the faults."""
    return read_together([path], expected, block_bytes, wanted)


def read_together(paths, expected, block_bytes=None, wanted=None):
    readers = []
    for path in paths:
        readers.append(CsvReader(str(path), expected, block_bytes, *readers[-1:]))
    rows, lines, faults = [], [], []
    names = list(readers[0].fields) if wanted is None else wanted
    runs = (list(run) for _, run in itertools.groupby(readers, shape_of))
    wish = dict.fromkeys(names, pl.String())
    for parse in (parse for run in runs for parse in blocks_of(run, wish)):
        block = parse()
        cells = block.frame.rows() if names else [()] * block.frame.height
        trimmed = [[(cell or "").strip() for cell in row] for row in cells]
        if block.trimmed:
            assert [tuple(cell or None for cell in row) for row in trimmed] == cells
        rows += trimmed
        lines += [block.place(row)["line"] for row in range(block.frame.height)]
        faults += [fault.line for fault in block.faults]
    return rows, lines, faults


def written(rng, bits):
    """A table, its text in a random dialect, the options that read it, and each row's line."""
    width = rng.randint(1, 5)
    rows = [
        ["".join(rng.choices(bits, k=rng.randint(0, 4))) for _ in range(width)]
        for _ in range(rng.randint(0, 40))
    ]
    rows = [row for row in rows if "".join(row).strip()]
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
    escape = "\\" if quoting == csv.QUOTE_NONE or rng.random() < 0.2 else None
    options = {"separator": rng.choice(",;\t| §"), "quote": rng.choice("\"'"), "escape": escape}
    end, text, lines = rng.choice(["\n", "\r\n", "\r"]), "", []
    doubled = not escape or rng.random() < 0.5
    for row in [[f"c{index}" for index in range(width)], *rows]:
        out = io.StringIO()
        csv.writer(
            out,
            delimiter=options["separator"],
            quotechar=options["quote"],
            escapechar=escape,
            doublequote=doubled,
            quoting=quoting,
        ).writerow(row)
        lines.append(len(text.encode().splitlines()) + 1)
        text += out.getvalue()[:-2] + end
    return [[cell.strip() for cell in row] for row in rows], text, options, lines[1:]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_what_the_csv_module_writes_reads_back_at_any_block_size(write, seed):
    rng = random.Random(seed)
    rows, text, options, lines = written(rng, rng.sample(BITS, rng.randint(2, 8)))
    if options["escape"] and "\\\r\n" in text:
        lines = None  # an escaped CR, then a line end: an editor sees one break
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    path = write(text.encode(encoding))
    for block_bytes in (rng.randint(1, 30), 10_000):
        found, found_lines, faults = read(path, Expected(CsvOptions(**options)), block_bytes)
        assert (found, faults) == (rows, [])
        assert lines is None or found_lines == lines


def reference(text, width, comment):
    """One character at a time: rows, their lines, and the lines of bad records."""
    rows, lines, faults, start = [], [], [], 0

    def line_end(at):
        while at < len(text) and text[at] not in "\r\n":
            at += 1
        return at

    while start < len(text):
        line = len(text[:start].encode().splitlines()) + 1
        cells, at = [], start
        if comment and text.startswith(comment, start):
            at = line_end(start)
        while at is not None and not (comment and text.startswith(comment, start)):
            cell, at = next_cell(text, at)
            cells.append(cell.strip())
            if at is None or text[at : at + 1] != ",":
                break
            at += 1
        if at is None or (any(cells) and len(cells) != width):
            faults.append(line)
        elif any(cells):
            rows.append(cells)
            lines.append(line)
        at = line_end(start) if at is None else at
        start = at + 1 + text.startswith("\r\n", at)
    return rows, lines, faults


def next_cell(text, at):
    rest = text[at:].lstrip(" \t")
    if not rest.startswith('"'):
        end = min(text.find(mark, at) % (len(text) + 1) for mark in ",\r\n")
        return text[at:end], end
    cell, rest = "", rest[1:]
    while rest and (rest[0] != '"' or rest[:2] == '""'):
        cell, rest = cell + rest[0], rest[1 + (rest[0] == '"') :]
    after = rest[1:].lstrip(" \t")
    return cell, len(text) - len(after) if rest and after[:1] in ",\r\n" else None


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_text_gives_the_reference_rows_and_faults(write, seed):
    rng = random.Random(seed)
    width, out = rng.randint(1, 4), io.StringIO()
    bits = rng.sample(BITS, rng.randint(2, 6))
    writer = csv.writer(out, lineterminator=rng.choice(["\n", "\r\n"]))
    for _ in range(rng.randint(1, 30)):
        writer.writerow("".join(rng.choices(bits, k=rng.randint(0, 9))) for _ in range(width))
    text = out.getvalue()
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *BITS, ",", '"']) + text[at + rng.randint(0, 2) :]
    # Sound first rows, so that no damage passes for a habit of the file.
    text = (",".join("a" * width) + "\n") * 12 + text
    comment = rng.choice([None, "#"])
    expected = Expected(CsvOptions(header=False, separator=",", comment=comment), width=width)
    rows, lines, faults = reference(text, width, comment)
    path = write(text)
    for block_bytes in (rng.randint(1, 200), 10_000):
        assert read(path, expected, block_bytes) == (rows, lines, faults)
    first = read(path, expected, 10_000, ["column_0"])
    assert first == ([row[:1] for row in rows], lines, faults)
    assert read(path, expected, 10_000, [])[1:] == (lines, faults)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_any_bytes_and_options_give_one_answer_or_a_data_error(write, monkeypatch, seed):
    rng = random.Random(seed)
    bits = [bit.encode() for bit in rng.sample(BITS, 4)] + [b"a", b"b", b",", b"\n"]
    bits += rng.choices([b"\xff", b"\xef\xbb\xbf", b"\0", b"\r\n", b"\x1c", b",\n"], k=2)
    lines = [b"".join(rng.choices(bits, k=rng.randint(1, 6))) + b"\n" for _ in range(3)]
    path = write(b"".join(rng.choices(lines, k=rng.randint(0, 12)))[: rng.choice([None, -1])])
    options = CsvOptions(
        header=rng.random() < 0.5,
        separator=rng.choice([None, ",", "whitespace", " ", "é"]),
        quote=rng.choice(['"', '"', "'", ""]),
        escape=rng.choice([None, None, "\\"]),
        comment=rng.choice([None, "#", "ab"]),
        skip_rows=rng.choice([0, 0, 1]),
        skip_footer=rng.choice([0, 0, 2]),
        short_rows=rng.choice(["error", "pad"]),
    )
    expected = Expected(options, empty_rows=rng.random() < 0.3)

    def outcome(block_bytes):
        try:
            return read(path, expected, block_bytes)
        except DataError as error:
            return str(error)

    quick = [outcome(10_000), outcome(rng.randint(1, 12))]
    monkeypatch.setattr(blocks.BlockParser, "_regular", lambda *_, **__: False)
    monkeypatch.setattr(blocks, "repair", repair.repair_each)
    assert quick == [outcome(10_000)] * 2


HABITS = [
    '"a"',
    ' "a" ',
    '"a\\"b"',
    '"a\nb"',
    '5"',
    "a",
    " b",
    "\\N",
    "a\\,",
    '""',
    "",
    "é",
    "\x01",
]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_masks_and_the_grammar_agree_on_untidy_rows(write, monkeypatch, seed):
    rng = random.Random(seed)
    separator, width = rng.choice([",", ",", "\t", "whitespace"]), rng.randint(1, 4)
    gaps = [" ", "\t", "  ", " " * 70] if separator == "whitespace" else [separator]
    cells, spare = ["a", *rng.sample(HABITS, 3)], rng.choice(["", "", gaps[0], gaps[0] + " "])
    odd = rng.sample(["", " ", "#", '# "a', '#"a"', "# a, b", "a", '"', "a,a,a,a,a", "\\", ",,"], 2)
    ends = rng.sample(["\n", "\n", "\r\n", "\r\r\n", "\r"], 2)

    def line():
        row = rng.choice(gaps).join(rng.choices(cells, k=width)) + spare
        return (
            rng.choice(["", "", "", " ", " " * 70]) + row
            if rng.random() < 0.85
            else rng.choice(odd)
        )

    header = gaps[0].join("abcd"[:width]) + "\n"
    texts = ["".join(line() + rng.choice(ends) for _ in range(rng.randint(0, 12))) for _ in "123"]
    paths = [write(header + t[: rng.choice([None, -1])], f"{i}.csv") for i, t in enumerate(texts)]
    options = CsvOptions(
        separator=separator,
        escape=rng.choice([None, "\\"]),
        comment=rng.choice([None, "#"]),
        short_rows=rng.choice(["error", "pad"]),
    )
    expected = Expected(options, empty_rows=rng.random() < 0.3)
    quick = [[read(path, expected, size) for path in paths] for size in (10_000, 40)]
    together = read_together(paths, expected)
    monkeypatch.setattr(blocks.BlockParser, "_regular", lambda *_, **__: False)
    monkeypatch.setattr(blocks, "repair", repair.repair_each)
    exact = [read(path, expected, 10_000) for path in paths]
    assert quick == [exact] * 2
    assert together == tuple([*itertools.chain(*parts)] for parts in zip(*exact, strict=True))
