"""Holds both joins against Dask's own merge, on a cluster of worker processes that this test starts."""

import contextlib
import io
import itertools
import os
import signal
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import compare
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, WorkerPlugin
from joinery_dask import broadcast_join, shuffle_join
from joinery_native import FormatError, Table

JOINS = (shuffle_join, broadcast_join)


def make_frame(rows: int, column: str, partitions: int, key_type: str = "Int64") -> dd.DataFrame:
    """Keys repeat and include their type's limits. In a nullable type, some are null over differing values."""
    random = np.random.default_rng(rows)
    limits = np.iinfo(key_type.lower())
    values = random.integers(-200, 200, size=rows).astype(limits.dtype)
    values[:3] = [limits.min, limits.max, 0][:rows]
    keys = pd.arrays.IntegerArray(values, random.random(rows) < 0.05) if key_type.istitle() else values
    frame = pd.DataFrame({column: np.arange(rows), "key": keys, "note": [f"{column} {row}" for row in range(rows)]})
    return dd.from_pandas(frame.astype({"note": "string"}), npartitions=partitions)


def assert_same_rows(found: dd.DataFrame, expected: dd.DataFrame) -> None:
    ordered = [frame.compute().sort_values(["a", "b"], ignore_index=True) for frame in (found, expected)]
    pd.testing.assert_frame_equal(*ordered)


class StopOneWorkerPerJoin(WorkerPlugin):  # type: ignore[misc, unused-ignore]
    """The first worker to start a second task of a join dies on the spot, with all the data that it holds."""

    def __init__(self, markers: Path) -> None:
        self.markers = markers
        self.started: Counter[str] = Counter()

    def transition(self, key: object, start: str, finish: str, **details: object) -> None:
        function = str(key).partition("-")[0]
        if finish != "executing" or not function.startswith("_join_"):
            return
        self.started[function] += 1
        if self.started[function] == 2:
            with contextlib.suppress(FileExistsError):
                (self.markers / function).touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


class LostWorkerTest(unittest.TestCase):
    def test_a_worker_dies_mid_join(self) -> None:
        markers = Path(self.enterContext(tempfile.TemporaryDirectory()))
        client = self.enterContext(Client(self.enterContext(compare.local_cluster(len(JOINS) + 1))))
        client.register_plugin(StopOneWorkerPerJoin(markers))
        left, right = make_frame(6000, "a", 6), make_frame(1000, "b", 3)
        for deaths, join in enumerate(JOINS, start=1):
            assert_same_rows(join(left, right, "key"), left.merge(right, on="key", shuffle_method="tasks"))
            self.assertEqual(len(list(markers.iterdir())), deaths)


class ClusterTest(unittest.TestCase):
    client: Client

    @classmethod
    def setUpClass(cls) -> None:
        cls.client = cls.enterClassContext(Client(cls.enterClassContext(compare.local_cluster(2))))

    def test_results_equal_dasks(self) -> None:
        sides = {
            "nullable": (make_frame(2000, "a", 4), make_frame(500, "b", 3)),
            "narrow": (make_frame(900, "a", 2, "int32"), make_frame(300, "b", 1, "int32")),
            "fewer rows than partitions": (make_frame(2, "a", 1), make_frame(700, "b", 4)),
            "empty right": (make_frame(50, "a", 2), make_frame(0, "b", 1)),
        }
        for (name, (left, right)), how, join in itertools.product(sides.items(), ("inner", "left"), JOINS):
            with self.subTest(name, how=how, join=join.__name__):
                assert_same_rows(join(left, right, "key", how), left.merge(right, on="key", how=how))

    def test_nulls_match_each_other(self) -> None:
        left, right = make_frame(400, "a", 2), make_frame(300, "b", 2)
        left_nulls, right_nulls, joined_nulls = (
            frame.compute()["key"].isna().sum() for frame in (left, right, shuffle_join(left, right, "key"))
        )
        self.assertGreater(joined_nulls, 0)
        self.assertEqual(joined_nulls, left_nulls * right_nulls)

    def test_the_comparison_takes_a_schedulers_address(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            compare.main(["--scheduler", self.client.scheduler.address, "--rows=20000", "--partitions=3", "--rounds=1"])
        self.assertEqual(output.getvalue().count("the same from each"), 2)


class BadInputTest(unittest.TestCase):
    def test_unusable_keys_and_kinds_are_named(self) -> None:
        frame = make_frame(10, "a", 1)
        for join in JOINS:
            self.assertRaisesRegex(TypeError, "left key 'note' is string", join, frame, frame, "note")
            self.assertRaisesRegex(TypeError, "uint64", join, frame, make_frame(5, "b", 1, "uint64"), "key")
            self.assertRaisesRegex(KeyError, "no column 'id'", join, frame, frame, "id")
            self.assertRaisesRegex(ValueError, "not 'outer'", join, frame, frame, "key", "outer")

    def test_stored_bytes_load_at_any_alignment_unless_damaged(self) -> None:
        keys = (np.array([7, 8, 7]), np.array([0b111], np.uint8))
        stored = Table.build(keys).to_bytes()
        unaligned = np.insert(stored, 0, 0)[1:]
        self.assertEqual(sorted(Table.from_bytes(unaligned).probe(keys)[1]), [0, 0, 1, 2, 2])
        stored[-1] ^= 1
        self.assertRaisesRegex(FormatError, "checksum", Table.from_bytes, stored)
        self.assertRaisesRegex(ValueError, "shorter", Table.build, (np.arange(9), keys[1]))


if __name__ == "__main__":
    unittest.main()
