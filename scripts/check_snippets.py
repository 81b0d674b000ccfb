#!/usr/bin/env python3
"""Compiles the C++ and CUDA code blocks of Markdown pages. docs/development.md has the rules."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FENCE = re.compile(r"^ *```(cpp|cuda)(?: (\S+))?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^ *#include.*$", re.MULTILINE)
STANDARD_HEADERS = ["array", "cstddef", "cstdint", "iostream", "memory_resource", "span", "string", "utility", "vector"]


@dataclass(frozen=True)
class Snippet:
    page: Path
    line: int
    language: str
    scope: str
    code: str

    def located(self) -> str:
        """The code without its includes, under a directive that makes errors name the page."""
        return f'#line {self.line} "{self.page}"\n{INCLUDE.sub("", self.code)}'


@dataclass(frozen=True)
class Unit:
    page: Path
    language: str
    source: str
    is_program: bool


def read_snippets(page: Path) -> Iterator[Snippet]:
    text = page.read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        language, word, code = match.groups()
        line = text.count("\n", 0, match.start(3)) + 1
        if word not in (None, "global", "synopsis"):
            sys.exit(f"{page}:{line - 1}: the word after ```{language} must be global or synopsis, not {word}")
        yield Snippet(page, line, language, "program" if "int main(" in code else word or "statements", code)


def join_fragments(fragments: list[Snippet]) -> str:
    """Nests each block of statements in the one before, so that it can use that block's names or declare them anew."""
    statements = [snippet for snippet in fragments if snippet.scope == "statements"]
    return "\n".join(
        [f"#include <{header}>" for header in [*STANDARD_HEADERS, "joinery/joinery.hpp"]]
        + [line for snippet in fragments for line in INCLUDE.findall(snippet.code)]
        + [snippet.located() for snippet in fragments if snippet.scope == "global"]
        + ["void snippets() {"]
        + ["{\n" + snippet.located() for snippet in statements]
        + ["}" * (len(statements) + 1), ""]
    )


def units_of(page: Path) -> Iterator[Unit]:
    snippets = list(read_snippets(page))
    for snippet in snippets:
        if snippet.scope == "program":
            yield Unit(page, snippet.language, f'#line {snippet.line} "{page}"\n{snippet.code}', is_program=True)
    for language in ("cpp", "cuda"):
        fragments = [each for each in snippets if each.language == language and each.scope in ("global", "statements")]
        if fragments:
            yield Unit(page, language, join_fragments(fragments), is_program=False)


def commands_for(unit: Unit, source: Path) -> list[list[str]]:
    standard = "-std=c++20" if unit.language == "cuda" else "-std=c++23"
    common = [standard, f"-I{ROOT / 'include'}", str(source)]
    output = str(source.with_suffix(".out"))
    if unit.language == "cuda":
        return [["nvcc", "-arch=compute_75", "-Ofc=max", "--ptx", *common, "-o", output]]
    if unit.is_program:
        return [["c++", "-pthread", *common, "-o", output], [output]]
    return [["c++", "-fsyntax-only", *common]]


def check(unit: Unit) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "snippet.cu" if unit.language == "cuda" else "snippet.cpp")
        source.write_text(unit.source, encoding="utf-8")
        for command in commands_for(unit, source):
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(f"FAILED {unit.page} ({unit.language})\n{result.stdout}{result.stderr}")
                return False
    print(f"ok {unit.page} ({unit.language})")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--no-cuda", action="store_true", help="leave out the blocks that need nvcc")
    arguments = parser.parse_args()
    units = [unit for page in arguments.pages for unit in units_of(page)]
    if arguments.no_cuda:
        units = [unit for unit in units if unit.language != "cuda"]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return 0 if all(list(pool.map(check, units))) else 1


if __name__ == "__main__":
    sys.exit(main())
