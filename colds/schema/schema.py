"""What each column of a table is."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt
import polars as pl

from colds import files
from colds.errors import DataError, SchemaError, nearest, show
from colds.files.packs import pack_schema_text
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import Kind, Values
from colds.schema.toml import read_document, to_kind, write_document

READY = Path(__file__).parents[1] / "schemas"

Columns = Mapping[str, Kind | str | Mapping[str, Any]]
Location = str | os.PathLike[str]


class Schema:
    """Column kinds by name, the target among them, and how a CSV file is written. Immutable."""

    columns: Mapping[str, Kind]
    target: str | tuple[str, ...] | None
    csv: CsvOptions
    _given: Mapping[str, Any]  # CSV options as they were spelled out, defaults included
    # What became of the fields of the headerless schema from which this one was derived.
    _gap = False  # one was dropped from before the end
    _moved = False  # they changed places, so that only their names tell them apart

    def __init__(
        self, columns: Columns, target: str | Sequence[str] | None = None, **csv_options: Any
    ) -> None:
        if not isinstance(columns, Mapping) or not all(isinstance(name, str) for name in columns):
            raise SchemaError(f"columns is a dict of names and kinds, not {show(columns)}.")
        kinds = {}
        for name, spec in columns.items():
            try:
                kinds[name] = to_kind(spec)
            except SchemaError as error:
                raise SchemaError(f"Column {name!r}: {error}") from None
        vars(self).update(
            columns=MappingProxyType(kinds),
            target=tuple(target) or None if isinstance(target, list | tuple) else target,
            csv=CsvOptions(**csv_options),
            _given=csv_options,
        )
        for name in self.targets:
            _ = self[name]
        for name, kind in kinds.items():
            self._check_column(name, kind)

    def _check_column(self, name: str, kind: Kind) -> None:
        if kind.valid and f"{name}_valid" in self:
            raise SchemaError(f"Column {name!r} adds {name}_valid, which is also a column.")
        computed = kind.computed()
        if computed is None:
            return
        if computed.meta.has_multiple_outputs():
            # Which columns it needs is then unknown, and it would be computed without them.
            raise SchemaError(f"Column {name!r}: expr must name each column, with no pattern.")
        if name in computed.meta.root_names():
            raise SchemaError(
                f"Column {name!r} is computed from itself. Give the result another name, and "
                "declare the column that is read with feature=False."
            )

    @property
    def targets(self) -> tuple[str, ...]:
        if isinstance(self.target, tuple):
            return self.target
        return () if self.target is None else (self.target,)

    @property
    def batched(self) -> list[str]:
        """The columns that enter a batch."""
        targets = set(self.targets)
        return [name for name, kind in self.columns.items() if kind.feature or name in targets]

    def require_fitted(self) -> None:
        if waiting := [name for name in self.batched if self[name].needs_fit]:
            raise SchemaError(
                f"{show(waiting)} still need classes or statistics. Use schema = "
                "schema.fit(training_data), so that every split is encoded alike."
            )

    def fit(self, source: Any, *, root: Location | None = None, max_errors: int = 0) -> Schema:
        """A new schema with classes and statistics learned from `source`."""
        from colds.table.fit import fit

        return fit(self, source, root, max_errors)

    def decode(self, name: str, values: npt.ArrayLike) -> Values:
        """Ids back to class names, and normalized numbers back to their units."""
        if self[name].needs_fit:
            self.select(name).require_fitted()
        return self[name].decode_values(np.asarray(values))

    def select(self, *names: str | Iterable[str]) -> Schema:
        """Only these columns, in this order. A headerless schema in another order goes by name."""
        kinds = {name: self[name] for name in _flat(names)}
        left = [name for name in self.targets if name in kinds]
        target = left[0] if left and isinstance(self.target, str) else left
        fields = self._positional()
        kept = [name for name in fields if name in kinds]
        moved = kept != list(filter(set(kept).__contains__, kinds))
        gap = kept != fields[: len(kept)]
        return _variant(kinds, target, self.csv.options(), self._gap or gap, self._moved or moved)

    def drop(self, *names: str | Iterable[str]) -> Schema:
        dropped = {name: self[name] for name in _flat(names)}
        return self.select(name for name in self if name not in dropped)

    def replace(self, **options: Any) -> Schema:
        """The same columns with another `target`, or other CSV options."""
        target = options.pop("target", self.target)
        moved = self._moved and options.get("header", True)
        return _variant(self.columns, target, self.csv.options() | options, self._gap, moved)

    def __or__(self, other: Schema | Columns) -> Schema:
        """Columns of `other` replace or follow these; its targets and CSV options join in."""
        other = other if isinstance(other, Schema) else Schema(other)
        targets = tuple(dict.fromkeys(self.targets + other.targets))
        target = targets if len(targets) > 1 else self.target or other.target
        options = self.csv.options() | dict(other._given)
        # A new field in place of a dropped one would shift all that stood between them.
        added = (kind for name, kind in other.columns.items() if name not in self)
        shifts = self._gap and any(kind.computed() is None for kind in added)
        moved = self._moved or other._moved or (shifts and not self.csv.header)
        return _variant({**self.columns, **other.columns}, target, options, self._gap, moved)

    def _positional(self) -> list[str]:
        """The columns that a file's fields are matched to by their order alone."""
        read = () if self.csv.header else self.columns.items()
        return [name for name, kind in read if kind.computed() is None]

    def require_positions(self) -> None:
        """Before text without a header is read: a variant that moved fields would swap them."""
        if self._moved:
            raise SchemaError(
                "This variant of a headerless schema has its columns in other places, so it cannot "
                "find them by position. Give it colds.scan(file, original_schema), or select in "
                "the original order. If the fields are in this order, use .replace(header=False)."
            )

    @classmethod
    def from_record_defaults(
        cls,
        names: Sequence[str],
        record_defaults: Sequence[Any],
        target: str | Sequence[str] | None = None,
        **csv_options: Any,
    ) -> Schema:
        """A headerless schema that means what `tf.io.decode_csv`'s `record_defaults` do."""
        from colds.schema.record_defaults import record_default_columns

        columns = record_default_columns(names, record_defaults)
        return cls(columns, target, **{"header": False} | csv_options)

    @classmethod
    def from_toml(cls, text: str) -> Schema:
        columns, target, csv_options = read_document(text)
        CsvOptions(**csv_options)  # so that a stray `target` there is an unknown option
        return cls(columns, target, **csv_options)

    def to_toml(self, comments: Mapping[str, str] | None = None) -> str:
        """The text that `save` writes, with a comment above each column named in `comments`."""
        return write_document(self.columns, self.target, self.csv, comments or {})

    @classmethod
    def load(cls, path: Location) -> Schema:
        """From a TOML file, a pack, or a ready schema's name."""
        location = os.fspath(path)
        ready = {file.stem: str(file) for file in sorted(READY.glob("*.toml"))}
        text = pack_schema_text(location)
        if text is None and location in ready and not os.path.isfile(location):
            location = ready[location]
        try:
            return cls.from_toml(text or files.read_bytes(location).decode("utf-8-sig"))
        except DataError:
            hint = nearest(location, ready) or f" The ready schemas are: {', '.join(ready)}."
            problem = f"no readable schema file, pack or ready schema has this name.{hint}"
        except UnicodeDecodeError:
            problem = "a schema file is TOML in UTF-8; save it with that encoding."
        except SchemaError as error:
            problem = str(error)
        raise SchemaError(f"{files.display(location)}: {problem}")

    def save(self, path: Location) -> None:
        content = self.to_toml().encode()
        with files.replacing(path) as temporary:
            temporary.write_bytes(content)

    def __getitem__(self, name: str) -> Kind:
        if not isinstance(name, str) or name not in self.columns:
            raise SchemaError(f"The schema has no column {name!r}.{nearest(str(name), self)}")
        return self.columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self._state() == other._state()

    def __hash__(self) -> int:
        return hash((tuple(self.columns), self.target))

    def _state(self) -> tuple[Any, ...]:
        def options(kind: Kind) -> dict[str, Any]:
            # `==` on an expression builds another; on its `meta` it compares, with its like only.
            return {
                key: (type(value), value.meta) if isinstance(value, pl.Expr) else value
                for key, value in kind.options().items()
            }

        kinds = [(name, type(kind), options(kind)) for name, kind in self.columns.items()]
        return kinds, self.target, self.csv

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Schema is immutable; make a variant with select, drop or |.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Schema, **self.csv.options()), (dict(self.columns), self.target)

    def __repr__(self) -> str:
        lines = [f"        {name!r}: {kind!r}," for name, kind in self.columns.items()]
        if len(lines) > 60:
            lines[50:-5] = [f"        # {len(lines) - 55:,} more"]
        options = ({"target": self.target} if self.target else {}) | self.csv.options()
        rest = [f"    {name}={value!r}," for name, value in options.items()]
        return "\n".join(["Schema(", "    {", *lines, "    },", *rest, ")"])


def _variant(columns: Columns, target: Any, csv: dict[str, Any], gap: bool, moved: bool) -> Schema:
    variant = Schema(columns, target, **csv | ({"header": True} if moved else {}))
    vars(variant).update(_gap=gap, _moved=moved)
    return variant


def _flat(names: Iterable[str | Iterable[str] | None]) -> list[str]:
    """`None` is no name, so that `drop(schema.target)` works without a target."""
    lists: Iterable[Any] = ([item] if isinstance(item, str | int) else item for item in names)
    return [name for each in lists if each is not None for name in each]
