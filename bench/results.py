"""Reads the JSON that a benchmark writes with --benchmark_out."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    workload: str
    description: str
    contender: str
    is_peer: bool
    milliseconds: float
    build_rows: int
    output_rows: int
    retained_bytes: int


def read_results(path: Path) -> list[Result]:
    results = []
    for run in json.loads(path.read_text(encoding="utf-8"))["benchmarks"]:
        workload, contender = run["name"].split("/")[:2]
        if run.get("error_occurred"):
            raise SystemExit(f"{path}: {workload}/{contender} failed: {run['error_message']}")
        results.append(
            Result(
                workload=workload,
                description=run["label"],
                contender=contender,
                is_peer=bool(run["is_peer"]),
                milliseconds=run["build_ms"] + run["probe_ms"],
                build_rows=int(run["build_rows"]),
                output_rows=int(run["output_rows"]),
                retained_bytes=int(run["retained_bytes"]),
            )
        )
    return results
