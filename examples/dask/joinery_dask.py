"""Joins of Dask DataFrames on an integer column. Joinery routes and matches rows; Dask schedules and moves them."""

from itertools import pairwise
from typing import Literal, get_args

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed
from dask.delayed import Delayed
from dask.sizeof import sizeof
from joinery_native import Table, group_by_partition

How = Literal["inner", "left"]


def shuffle_join(
    left: dd.DataFrame, right: dd.DataFrame, on: str, how: How = "inner", npartitions: int | None = None
) -> dd.DataFrame:
    """As left.merge(right, on=on, how=how), by partitioning both sides and building a table of each right part."""
    meta = _result_meta(left, right, on, how)
    count = max(left.npartitions, right.npartitions) if npartitions is None else npartitions
    if count < 1:
        raise ValueError(f"npartitions must be at least 1, not {count}")
    parts = zip(_shuffle(left, on, count), _shuffle(right, on, count), strict=True)
    joined = [delayed(_join_pieces)(left_pieces, right_pieces, on, how) for left_pieces, right_pieces in parts]
    return dd.from_delayed(joined, meta=meta, verify_meta=False)


def broadcast_join(left: dd.DataFrame, right: dd.DataFrame, on: str, how: How = "inner") -> dd.DataFrame:
    """As left.merge(right, on=on, how=how), by building one table of `right` and sending it to each worker."""
    meta = _result_meta(left, right, on, how)
    stored = delayed(_store)(right.to_delayed(), on)
    joined = [delayed(_join_stored)(part, stored, on, how) for part in left.to_delayed()]
    return dd.from_delayed(joined, meta=meta, verify_meta=False)


class StoredSide:
    """Rows and their table. It travels as bytes, which each worker checks once and then probes in place."""

    def __init__(self, rows: pd.DataFrame, table_bytes: np.ndarray) -> None:
        self.rows = rows
        self.table_bytes = table_bytes
        self.table = Table.from_bytes(table_bytes)

    def __reduce__(self) -> tuple[type, tuple[pd.DataFrame, np.ndarray]]:
        return StoredSide, (self.rows, self.table_bytes)

    def __sizeof__(self) -> int:
        """What Dask's scheduler and memory manager go by."""
        return int(sizeof(self.rows) + self.table_bytes.nbytes)


def _result_meta(left: dd.DataFrame, right: dd.DataFrame, on: str, how: How) -> pd.DataFrame:
    if how not in get_args(How):
        raise ValueError(f"how must be one of {get_args(How)}, not {how!r}")
    for side, frame in (("left", left), ("right", right)):
        if on not in frame.columns:
            raise KeyError(f"the {side} side has no column {on!r}")
        dtype = frame.dtypes[on]
        if not (dtype.kind == "i" or (dtype.kind == "u" and dtype.itemsize < 8)):
            raise TypeError(f"the {side} key {on!r} is {dtype}, but it must be an integer type that fits int64")
    return _join_pieces([dd.utils.make_meta(left)], [dd.utils.make_meta(right)], on, how)


def _keys(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    return column.to_numpy(np.int64, na_value=0), np.packbits(column.notna().to_numpy(), bitorder="little")


def _shuffle(frame: dd.DataFrame, on: str, count: int) -> list[list[Delayed]]:
    """The pieces of each partition. Each piece is a task, so that it alone travels to the worker that needs it."""
    splits = [delayed(_split)(part, on, count) for part in frame.to_delayed()]
    return [[split[partition] for split in splits] for partition in range(count)]


def _split(frame: pd.DataFrame, on: str, count: int) -> list[pd.DataFrame]:
    rows, offsets = group_by_partition(_keys(frame[on]), count)
    frame = frame.reset_index(drop=True)
    # Nulls are keys like any other here, so the partition for null rows, which is the last, is empty.
    return [frame.take(rows[begin:end]).reset_index(drop=True) for begin, end in pairwise(offsets[:-1])]


def _store(pieces: list[pd.DataFrame], on: str) -> StoredSide:
    rows = pd.concat(pieces, ignore_index=True)
    return StoredSide(rows.drop(columns=on), Table.build(_keys(rows[on])).to_bytes())


def _join_stored(left: pd.DataFrame, right: StoredSide, on: str, how: How) -> pd.DataFrame:
    return _probe(left, right.rows, right.table, on, how)


def _join_pieces(left: list[pd.DataFrame], right: list[pd.DataFrame], on: str, how: How) -> pd.DataFrame:
    rows = pd.concat(right, ignore_index=True)
    return _probe(pd.concat(left, ignore_index=True), rows.drop(columns=on), Table.build(_keys(rows[on])), on, how)


def _probe(left: pd.DataFrame, right: pd.DataFrame, table: Table, on: str, how: How) -> pd.DataFrame:
    """`right` has a default index and no key column."""
    left_rows, right_rows = table.probe(_keys(left[on]))
    if how == "left":
        unmatched = np.flatnonzero(np.bincount(left_rows, minlength=len(left)) == 0)
        left_rows = np.concatenate([left_rows, unmatched])
        matches = right.reindex(np.concatenate([right_rows, np.full(len(unmatched), -1)]))
    else:
        matches = right.take(right_rows)
    shared = left.columns.intersection(right.columns)
    sides = [(left.take(left_rows), "_x"), (matches, "_y")]
    named = [rows.rename(columns={name: f"{name}{suffix}" for name in shared}) for rows, suffix in sides]
    return pd.concat([rows.reset_index(drop=True) for rows in named], axis=1)
