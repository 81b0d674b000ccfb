#!/usr/bin/env python3
"""Draws a race's ratios to the fastest peer as an SVG bar chart."""

import argparse
import math
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import geometric_mean

from results import Result, read_results

WIDTH, ROW_HEIGHT, TOP, BOTTOM = 820, 26, 64, 34
PLOT_LEFT, PLOT_RIGHT = 290, 690
FASTER, SLOWER, INK, FAINT = "#2b6cb0", "#c05621", "#1a202c", "#718096"


@dataclass(frozen=True)
class Bar:
    label: str
    ratio: float
    peer: str


def bars_of(results: list[Result], contender: str) -> list[Bar]:
    bars = []
    for ours in results:
        peers = [result for result in results if result.is_peer and result.workload == ours.workload]
        if ours.contender == contender and peers:
            fastest = min(peers, key=lambda peer: peer.milliseconds)
            label = f"{ours.workload}: {ours.description}"
            bars.append(Bar(label, fastest.milliseconds / ours.milliseconds, fastest.contender))
    return bars


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'


class Chart:
    """The axis is logarithmic and the bars start at 1, so that twice as fast and twice as slow are equally long."""

    def __init__(self, bars: list[Bar]) -> None:
        self.bars = [*bars, Bar("Geometric mean", geometric_mean(bar.ratio for bar in bars), "")]
        self.lowest_power = min(-1, math.floor(math.log2(min(bar.ratio for bar in bars))))
        self.highest_power = max(1, math.ceil(math.log2(max(bar.ratio for bar in bars))))
        self.plot_bottom = TOP + ROW_HEIGHT * len(self.bars)

    def x_of(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.lowest_power) / (self.highest_power - self.lowest_power)
        return PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)

    def grid_line(self, power: int) -> str:
        x, colour = self.x_of(2**power), INK if power == 0 else "#e2e8f0"
        line = f'<path d="M{x:.1f} {TOP}V{self.plot_bottom}" stroke="{colour}"/>'
        return line + text(x, self.plot_bottom + 18, f"{2**power:g}", "middle", FAINT)

    def row(self, index: int, bar: Bar) -> str:
        top = TOP + index * ROW_HEIGHT
        left, right = sorted((self.x_of(1), self.x_of(bar.ratio)))
        colour = FASTER if bar.ratio >= 1 else SLOWER
        weight = "normal" if bar.peer else "bold"
        return (
            f'<g font-weight="{weight}">{text(16, top + 17, bar.label)}'
            f'<rect x="{left:.1f}" y="{top + 4}" width="{right - left:.1f}" height="18" fill="{colour}"/>'
            f"{text(right + 6, top + 17, f'{bar.ratio:.2f}')}{text(WIDTH - 16, top + 17, bar.peer, 'end', FAINT)}</g>"
        )

    def svg(self, title: str) -> str:
        size = f'width="{WIDTH}" height="{self.plot_bottom + BOTTOM}"'
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
                f'<title>{escape(title)}</title><rect {size} fill="white"/>',
                f'<g font-size="15" font-weight="bold">{text(16, 26, title)}</g>',
                text(
                    16, 48, "The fastest peer's time over Joinery's, build plus probe. Above 1 is a win.", colour=FAINT
                ),
                text(WIDTH - 16, 48, "Fastest peer", "end", FAINT),
                *(self.grid_line(power) for power in range(self.lowest_power, self.highest_power + 1)),
                *(self.row(index, bar) for index, bar in enumerate(self.bars)),
                "</svg>\n",
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="JSON from --benchmark_out")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    parser.add_argument("--contender", default="joinery")
    parser.add_argument("--title", default="Inner joins on one CPU thread")
    arguments = parser.parse_args()
    bars = bars_of(read_results(arguments.results), arguments.contender)
    if not bars:
        parser.error(f"{arguments.results} has no workload with both {arguments.contender} and a peer")
    arguments.chart.write_text(Chart(bars).svg(arguments.title), encoding="utf-8")


if __name__ == "__main__":
    main()
