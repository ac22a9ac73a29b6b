"""Draws the README's chart from the runs that bench/run.sh saved: python3 bench/chart.py FILE > docs/speed.svg"""

from __future__ import annotations

import json
import math
import sys
from html import escape
from pathlib import Path

from report import OURS, Case, L, Q, X, cases_of, text

PANELS = {"one": "One process, two threads", "two": "Two processes over TCP"}
# Each colour stands out from white and from near black, so the chart needs no background and no theme.
INK = "#768390"
BARS = {"statgrove": ("#2da44e", [OURS]), "LightGBM, its faster mode": ("#5b8dd6", [L, Q]), "XGBoost": ("#c9803a", [X])}
LABELS_WIDTH, PANEL_WIDTH, LONGEST_BAR, TOP, BAR_HEIGHT, ROW_HEIGHT = 130, 360, 290, 72, 14, 58


def label(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{BAR_HEIGHT - 2}" rx="2" fill="{colour}"/>'


def bars(case: Case, x: float, y: float) -> list[str]:
    """Each case has its own scale, on which the slowest trainer fills the panel."""
    seconds = [(colour, names, case.best("train_s", names)) for colour, names in BARS.values()]
    seconds = [bar for bar in seconds if not math.isnan(bar[2])]
    shapes = []
    for place, (colour, names, value) in enumerate(seconds):
        width, top = LONGEST_BAR * value / max(bar[2] for bar in seconds), y + place * BAR_HEIGHT
        words, style = f"{text(value, 2)} s", 'font-size="12"'
        if names == [OURS] and len(seconds) > 1:
            words += f", {case.ratio(OURS):.1f} times as fast"
            style += f' font-weight="bold" fill="{colour}"'
        shapes += [box(x, top, width, colour), label(x + width + 6, top + 10.5, words, style)]
    return shapes


def chart(panels: dict[str, list[Case]]) -> str:
    rows = {case.name: case for cases in panels.values() for case in cases}
    shapes = ["<title>Seconds to train, for statgrove, LightGBM and XGBoost</title>"]
    x = LABELS_WIDTH
    for name, (colour, _) in BARS.items():
        shapes += [box(x, 10, 12, colour), label(x + 18, 21, name)]
        x += 50 + 7 * len(name)
    tops = {name: TOP + row * ROW_HEIGHT for row, name in enumerate(rows)}
    for name, case in rows.items():
        shapes.append(label(4, tops[name] + 16, name, 'font-weight="bold"'))
        shapes.append(label(4, tops[name] + 32, "{:,} x {:,}".format(*case.entry["shape"]), 'font-size="12"'))
    for place, (title, cases) in enumerate(panels.items()):
        x = LABELS_WIDTH + place * PANEL_WIDTH
        shapes.append(label(x, TOP - 14, title, 'font-weight="bold"'))
        shapes += [shape for case in cases for shape in bars(case, x, tops[case.name])]
    width, height = LABELS_WIDTH + len(panels) * PANEL_WIDTH, TOP + len(rows) * ROW_HEIGHT
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = f'font-family="sans-serif" font-size="14" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>', *shapes, "</svg>"])


if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1]).read_text()) if len(sys.argv) == 2 else sys.exit(__doc__)
    print(chart({title: cases for suite, title in PANELS.items() if (cases := cases_of(results, suite))}))
