"""`colds check`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from colds.cli.options import AsJson, Root, SchemaName, local_output, schema_for
from colds.cli.terminal import FLAG_SPELLINGS, aligned, counted, emit, emit_json, progress
from colds.errors import DataError, SchemaError

if TYPE_CHECKING:
    import polars as pl

    from colds.jobs.check.report import TableReport

_EXAMPLES, _MOST_LISTED, _MOST_CAUSES = 3, 6, 30


def check(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="A file, folder, glob, pack or URL. Several are compared, for what they share.",
        ),
    ],
    schema: SchemaName = None,
    out: Annotated[
        str | None,
        typer.Option("-o", "--out", metavar="FILE", help="Also write every finding as a table."),
    ] = None,
    as_json: AsJson = False,
    summary: Annotated[bool, typer.Option(help="Describe each column.")] = True,
    root: Root = None,
) -> None:
    """List every bad row and file, and leaks between tables."""
    import polars as pl

    from colds import files
    from colds.jobs.check.report import report
    from colds.jobs.export import export, require_format

    path = None if out is None else local_output(out)
    if path:
        require_format(path)
        if path.exists() and any(os.path.exists(s) and path.samefile(s) for s in sources):
            raise SchemaError(f"{out} is one of the tables. Name another file for the findings.")
    named = {files.display(source): source for source in sources}
    if len(named) < len(sources):
        raise SchemaError("A table is named twice.")
    with progress("Reading the table") as begin:
        try:
            chosen = schema_for(sources[:1], schema, root)
        except DataError:
            # What stops inference is a fault too, which the report then lists with the others.
            if not (reports := report(named, None, root=root, summary=False))[0].faults.height:
                raise
        else:
            reports = report(named, chosen, root=root, summary=summary, progress=begin)
    spelled = pl.col("message").str.replace_many(FLAG_SPELLINGS)
    reports = [each._replace(faults=each.faults.with_columns(spelled)) for each in reports]
    findings = pl.concat(frame for each in reports for frame in (each.faults, each.shared))
    if path:
        export(findings.lazy(), path, "escape")
    if as_json:
        emit_json([_as_json(each) for each in reports])
    else:
        emit(*(line for each in reports for line in _lines(each)), _verdict(reports))
    if findings.height:
        raise typer.Exit(1)


def _as_json(report: TableReport) -> dict[str, Any]:
    return report._asdict() | {
        "faults": report.faults.to_dicts(),
        "shared": report.shared.to_dicts(),
    }


def _lines(report: TableReport) -> Iterator[str]:
    which = " without a bad cell" * bool(report.faults.height)
    yield report.source + ("" if report.rows is None else f": {counted(report.rows, 'row')}{which}")
    if report.rows:
        rows = [
            (name, each["kind"], _share(each["missing"]) if each["missing"] else "", _values(each))
            for name, each in report.columns.items()
        ]
        table = aligned([("column", "kind", "missing", "values"), *rows], [False, False, True])
        yield from ["", *(f"  {line}" for line in table)]
    yield from _groups(report.faults, "fault")
    yield from _groups(report.shared, "leak")
    yield ""


def _values(column: dict[str, Any]) -> str:
    parts = [_shares(column[key]) for key in ("classes", "sizes") if key in column]
    if "unseen" in column:
        parts.append(f"{_share(column['unseen'])} are not among the schema's classes")
    if "min" in column:
        parts.append(f"{_number(column['min'])} to {_number(column['max'])}")
    if "zeros" in column:
        parts.append(f"{_share(column['zeros'])} of pixels are 0")
    return "; ".join(parts)


def _shares(counts: dict[str, int]) -> str:
    """The most frequent, and always the rarest."""
    total, items = sum(counts.values()), list(counts.items())
    shown = items if len(items) <= _MOST_LISTED else [*items[: _MOST_LISTED - 2], items[-1]]
    listed = [f"{name} {_share(count / total)}" for name, count in shown]
    if len(items) > len(shown):
        listed.insert(-1, f"({len(items) - len(shown):,} more)")
    return ", ".join(listed)


def _share(share: float) -> str:
    """Rounding never makes a few look like none, or most like all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def _number(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.7g}" if abs(value) < 1e7 else f"{value:.12g}"


def _groups(findings: pl.DataFrame, noun: str) -> Iterator[str]:
    from colds.jobs.check.report import by_cause

    groups = by_cause(findings)
    for group in groups[:_MOST_CAUSES]:
        column = group["column"][0]
        yield ""
        yield f"  {counted(group.height, noun)}{'' if column is None else f' in {column!r}'}:"
        for path, line, _, message, _ in group.head(_EXAMPLES).iter_rows():
            yield f"    {DataError(message, path=path and _short(path), line=line)}"
        if group.height > _EXAMPLES:
            yield f"    and {group.height - _EXAMPLES:,} more; -o FILE or --json lists all."
    if rest := groups[_MOST_CAUSES:]:
        yield f"  and {counted(sum(map(len, rest)), noun)} of other causes."


def _short(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def _verdict(reports: list[TableReport]) -> str:
    faults = sum(each.faults.height for each in reports)
    leaks = sum(each.shared.height for each in reports)
    found = [counted(faults, "fault") if faults else "No faults"]
    if len(reports) > 1:
        found.append(counted(leaks, "leak") if leaks else "no leaks")
    return ", ".join(found) + "."
