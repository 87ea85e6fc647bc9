"""What a query's plan says about the order of its rows.

This is the one place that looks inside Polars. Nodes and functions are trusted by name, so one
that a later release adds or renames counts as unknown, which costs time and never exactness.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any, NamedTuple

import polars as pl

from colds.table.io_source import behind_scan


class Key(NamedTuple):
    name: str
    descending: bool
    nulls_last: bool


@dataclass(frozen=True)
class Order:
    exact: bool = False  # every run gives the rows in one order
    meant: bool = False  # the order is a file's or was asked for, even if ties may swap
    keys: tuple[Key, ...] = ()  # the columns that the rows are sorted by, if all are still there


_EXACT = Order(exact=True, meant=True)
_LOOSE = Order(meant=True)
_LOST = Order()


class _Trait(Flag):
    NONE = 0
    SEES_ORDER = auto()  # its values depend on the order of its input
    REORDERS = auto()  # it gives its values in any order
    VARIES = auto()  # its values may differ between runs
    ADDS = auto()  # a float result depends, in its last bits, on the order of summation


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPERANDS = {
    "Agg": ("arguments",),
    "Alias": ("expr",),
    "BinaryExpr": ("left", "right"),
    "Cast": ("expr",),
    "Column": (),
    "Explode": ("expr",),
    "Filter": ("input", "by"),
    "Function": ("input",),
    "Gather": ("expr", "idx"),
    "Len": (),
    "Literal": (),
    "Slice": ("input", "offset", "length"),
    "Sort": ("expr",),
    "SortBy": ("expr", "by"),
    "Ternary": ("predicate", "truthy", "falsy"),
    "Window": ("function", "partition_by", "order_by"),
}
_ADDING = _names("sum mean std var corr")
_BLIND_TO_ORDER = _ADDING | _names(
    "Alias BinaryExpr Cast Column Filter Len Literal Ternary Window min max count n_unique median "
    "quantile null_count abs negate round floor ceil clip sign sqrt pow exp log log1p fill_null "
    "coalesce replace replace_strict as_struct min_horizontal max_horizontal sum_horizontal "
    "mean_horizontal StringFunction TemporalFunction BooleanFunction ListFunction ArrayFunction "
    "StructFunction"
)
_SEEING_MEMBERS = _names("ConcatVertical IsFirstDistinct IsLastDistinct")
_REORDERING = _names("unique mode value_counts top_k top_k_by")
_RANDOM = _names("shuffle sample Sample")
_UNSTEADY_CALL = re.compile(rf"\.({'|'.join(_REORDERING | _RANDOM)}|sample_\w+)\(")


@dataclass
class Plan:
    order: Order = _LOST
    # Why the rows themselves, not only their order, might differ from run to run.
    doubt: str | None = None
    arbitrary: bool = False  # they are not merely in doubt: nothing in the query decides them
    sums: set[str] = field(default_factory=set)  # columns whose last bits may differ
    # Queries that `scan` or `features` has wrapped. Their rows are fixed in this process only.
    wrapped: list[pl.LazyFrame] = field(default_factory=list)
    roots: set[str | None] = field(default_factory=set)  # of each source's relative paths
    checks: list[Any] = field(default_factory=list)  # as in `Behind`

    @property
    def root(self) -> str | None:
        """The one folder of the files that the query scans without a schema, if there is one."""
        return next(iter(self.roots)) if len(self.roots) == 1 else None


def read_plan(frame: pl.LazyFrame) -> Plan:
    return _Reader(frame).read()


class _Reader:
    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.plan = Plan()
        as_written = frame._ldf.with_optimizations(pl.QueryOptFlags.none()._pyoptflags)
        self.cursor: Any = as_written.visit()
        self.opaque = False

    def read(self) -> Plan:
        nodes = [self.cursor.get_node()]
        for index in nodes:
            self.cursor.set_node(index)
            nodes += self.cursor.get_inputs()
        orders: dict[int, Order] = {}
        for index in reversed(nodes):
            self.cursor.set_node(index)
            orders[index] = self._order([orders[source] for source in self.cursor.get_inputs()])
        # The operands of a Python function cannot be visited, but the plan's text shows them.
        if self.opaque and (call := _UNSTEADY_CALL.search(self.frame.explain(optimized=False))):
            self._doubt(f"it calls {call[1]}()")
        self.plan.order = orders[nodes[0]]
        return self.plan

    def _doubt(self, reason: str, *, arbitrary: bool = False) -> None:
        if self.plan.doubt is None or (arbitrary and not self.plan.arbitrary):
            self.plan.doubt, self.plan.arbitrary = reason, arbitrary

    def _order(self, inputs: list[Order]) -> Order:
        """The order of the current node's rows, given that of its inputs."""
        if not inputs:
            return self._leaf()
        node = self._node()
        step = type(node).__name__
        if step == "MapFunction":
            step = node.function[0]
        source, exact = inputs[0], all(order.exact for order in inputs)
        traits = self._expressions(exact) if node is not None else _Trait.NONE
        # What is left of the inputs' order when a step keeps it, but the keys no longer tell it.
        kept = Order(exact=exact, meant=all(order.meant for order in inputs))

        match step:
            case "Filter" | "Cache" | "hint_sorted" | "rechunk":
                return source
            case "Select" if _Trait.REORDERS in traits:
                return _LOST
            case "Select" | "HStack" | "SimpleProjection" | "unnest":
                keys = self._renamed(source.keys, replaces_all=step == "Select")
                return Order(meant=True, keys=keys) if keys else kept
            case "explode":
                return kept
            case "Slice" | "row_index" | "HConcat" | "Gather":
                if not exact:
                    self._doubt(
                        "it takes rows by position (head, LIMIT, with_row_index) where their order "
                        "is open",
                        arbitrary=kept == _LOST,
                    )
                return source if step in ("Slice", "row_index") else kept
            case "Sort":
                return self._sorted(node, source)
            case "Union" | "GroupBy":
                return kept if node.maintain_order else _LOST
            case "Distinct":
                keep, subset, maintained = node.options[:3]
                if subset and keep != "none" and (keep == "any" or not exact):
                    self._doubt("it keeps one of several rows that share a key")
                return kept if maintained else _LOST
            case "Join":
                return _joined(node.options[0], node.options[5], inputs, kept)
            case "unpivot":
                return _LOST
        self._doubt("it has a step that colds cannot see into")
        return _LOST

    def _node(self) -> Any:
        try:
            return self.cursor.view_current_node()
        except NotImplementedError:
            return None

    def _leaf(self) -> Order:
        """A wrapped query comes in one order on every run, but maybe in one that nobody meant."""
        node = self._node()
        queries, root, checks = behind_scan(
            node.options[0] if type(node).__name__ == "PythonScan" else None
        )
        self.plan.roots.add(root)
        self.plan.checks += checks
        self.plan.wrapped += queries
        return Order(exact=True, meant=all(read_plan(query).order.meant for query in queries))

    def _sorted(self, node: Any, source: Order) -> Order:
        maintained, nulls_last, descending = node.sort_options
        names = [self._column(key.node) for key in node.by_column]
        if (maintained and source.exact) or set(self.cursor.get_schema()) <= set(names):
            return _EXACT
        if None in names or (maintained and source.meant and not source.keys):
            return _LOOSE
        keys = tuple(
            Key(str(name), descending[i % len(descending)], nulls_last[i % len(nulls_last)])
            for i, name in enumerate(names)
        )
        return Order(meant=True, keys=keys + source.keys if maintained else keys)

    def _renamed(self, keys: tuple[Key, ...], *, replaces_all: bool) -> tuple[Key, ...]:
        """The sort keys under the names that the current node gives them; none if one is gone."""
        if not keys:
            return ()
        origins = {} if replaces_all else {name: name for name in self.cursor.get_schema()}
        origins |= {e.output_name: self._column(e.node) for e in self.cursor.get_exprs()}
        names = {origin: name for name, origin in origins.items()}
        if any(key.name not in names for key in keys):
            return ()
        return tuple(key._replace(name=names[key.name]) for key in keys)

    def _column(self, index: int) -> str | None:
        """The column that an expression merely names."""
        part = self._view(index)
        return part.name if type(part).__name__ == "Column" else None

    def _view(self, index: int) -> Any:
        try:
            return self.cursor.view_expression(index)
        except NotImplementedError:
            return None

    def _expressions(self, exact: bool) -> _Trait:
        """The traits of the current node's expressions, with their doubts noted."""
        found = _Trait.NONE
        for expression in self.cursor.get_exprs():
            traits = _Trait.NONE
            for part, reduced in self._parts(expression.node):
                own = self._traits(part)
                traits |= own & ~_Trait.REORDERS if reduced else own
            if _Trait.ADDS in traits:
                self.plan.sums.add(expression.output_name)
            if _Trait.VARIES in traits:
                self._doubt(f"the values of {expression.output_name!r} may differ between runs")
            if _Trait.SEES_ORDER in traits and not exact:
                self._doubt(f"{expression.output_name!r} depends on an order of rows that is open")
            found |= traits
        return found

    def _parts(self, root: int) -> Iterator[tuple[Any, bool]]:
        """Each part of an expression, and whether it lies inside an aggregation or a window."""
        pending = [(root, False)]
        for index, reduced in pending:
            part = self._view(index)
            yield part, reduced
            form = type(part).__name__
            for attribute in _OPERANDS.get(form, ()):
                operands = getattr(part, attribute)
                for operand in operands if isinstance(operands, list) else [operands]:
                    if operand is not None:
                        pending.append((operand, reduced or form in ("Agg", "Window")))

    def _traits(self, part: Any) -> _Trait:
        name = family = type(part).__name__
        options: list[Any] = []
        if name not in _OPERANDS:
            self.opaque = True
        elif name == "Agg":
            name = family = part.name
        elif name == "Function":
            function, *options = part.function_data
            family, _, member = str(function).partition(".")
            name = member or family
        elif name == "Column" and part.name in self.plan.sums:
            return _Trait.ADDS
        elif name == "Literal" and isinstance(part.value, _SERIES):
            return _Trait.SEES_ORDER

        if (name in _RANDOM or (name == "rank" and "random" in options)) and options[-1] is None:
            self._doubt(f"it calls {name.lower()}() without a seed", arbitrary=True)
        if name in _REORDERING and not (name in ("unique", "mode") and options[0]):
            return _Trait.REORDERS | _Trait.VARIES
        if name == "rank" and options[0] not in ("ordinal", "random"):
            return _Trait.NONE
        if family not in _BLIND_TO_ORDER or name in _SEEING_MEMBERS | _RANDOM:
            return _Trait.SEES_ORDER
        return _Trait.ADDS if name in _ADDING else _Trait.NONE


_SERIES = type(pl.Series()._s)


def _joined(how: Any, maintained: str, inputs: list[Order], kept: Order) -> Order:
    left, right = inputs
    if how[0] == "AsOf" or (how in ("Semi", "Anti") and maintained.startswith("left")):
        return left
    if maintained in ("left_right", "right_left") and kept.exact:
        return kept
    leading = left if maintained.startswith("left") else right
    return _LOOSE if maintained != "none" and leading.meant else _LOST
