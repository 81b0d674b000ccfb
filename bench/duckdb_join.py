#!/usr/bin/env python3
"""Times DuckDB and Joinery on the same keys and the same number of threads. Needs `pip install duckdb`.

Other options go to bench_race and choose the keys: --workloads, --scale, --graph, or --build-keys with --probe-keys.
DuckDB's time is a whole query over tables in memory, so it also scans its inputs and sums the pairs' row numbers.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

import duckdb
from results import Result, read_results

ROUNDS = 3
QUERY = "SELECT count(*), sum(xor(probe.row_id, build.row_id)) FROM probe JOIN build USING (key)"


def run_race(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)


def load_keys(connection: duckdb.DuckDBPyConnection, folder: Path, workload: str) -> None:
    """Makes the tables `build` and `probe`, with the narrowest key that holds both, as the race has."""
    for side in ("build", "probe"):
        connection.execute(
            f"CREATE TABLE {side}_text AS FROM read_csv(?, header = false, columns = {{key: 'UBIGINT'}})",
            [str(folder / f"{workload}.{side}.txt")],
        )
    [(largest,)] = connection.execute("SELECT max(key) FROM (FROM build_text UNION ALL FROM probe_text)").fetchall()
    key_type = "UINTEGER" if largest < 2**32 else "UBIGINT"
    for side in ("build", "probe"):
        columns = f"key::{key_type} AS key, rowid::UINTEGER AS row_id"
        connection.execute(f"CREATE TABLE {side} AS SELECT {columns} FROM {side}_text; DROP TABLE {side}_text")


def time_query(connection: duckdb.DuckDBPyConnection, ours: Result) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        [(pairs, _checksum)] = connection.execute(QUERY).fetchall()
        times.append((time.perf_counter() - start) * 1e3)
        if pairs != ours.output_rows:
            sys.exit(f"{ours.workload}: DuckDB found {pairs} pairs, and Joinery {ours.output_rows}")
    return median(times)


def time_duckdb(race: list[str], ours: Result, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        run_race([*race, f"--workloads={ours.workload}", f"--write-keys={folder}"])
        load_keys(connection, Path(folder), ours.workload)
        connection.execute(f"SET threads = {threads}")
        return time_query(connection, ours)


def time_joinery(race: list[str], threads: int) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "results.json")
        run_race([*race, "--contenders=joinery", f"--threads={threads}", f"--benchmark_out={output}"])
        return read_results(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench_race", type=Path, help="the program, such as build/bench/bench/bench_race")
    parser.add_argument("--threads", type=int, default=1)
    arguments, race_options = parser.parse_known_args()
    if not arguments.bench_race.is_file():
        parser.error(f"{arguments.bench_race} does not exist; `scripts/bench race --help` builds it")
    race = [str(arguments.bench_race.resolve()), *race_options]

    print(f"DuckDB {duckdb.__version__}, threads: {arguments.threads}")
    print(f"{'':<6}{'':<28}{'pairs':>12}{'DuckDB ms':>12}{'Joinery ms':>12}{'ratio':>8}")
    ratios = []
    for ours in time_joinery(race, arguments.threads):
        theirs = time_duckdb(race, ours, arguments.threads)
        ratios.append(theirs / ours.milliseconds)
        times = f"{theirs:>12.1f}{ours.milliseconds:>12.1f}{ratios[-1]:>8.2f}"
        print(f"{ours.workload:<6}{ours.description:<28}{ours.output_rows:>12}{times}", flush=True)
    print(f"Geometric mean of the ratios: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
