// A line chart of one metric by round, with a line for each set. It is drawn in pixels, so that text keeps its size.

import { h } from "./dom.js";
import { count } from "./format.js";

const HEIGHT = 264;
const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};
const MARGIN = { top: 10, right: 20, bottom: 24, left: 36 };

// About `wanted` round numbers, from at or below `least` to at or above `greatest`.
function ticks(least, greatest, wanted, leastStep = 0) {
  const rough = Math.max((greatest - least) / wanted, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => power * multiple >= rough * 0.999);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.ceil(greatest / step) - first + 1 }, (_, i) => (first + i) * step);
}

function valueTicks(lines) {
  const values = lines.flatMap((line) => line.values).filter((value) => value != null);
  const [least, greatest] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
  const isFlat = greatest - least <= Math.abs(greatest) * 1e-5;
  const margin = isFlat ? Math.abs(greatest) / 100 || 1 : 0;
  return ticks(least - margin, greatest + margin, 5);
}

function tickLabel(value) {
  const short = Number(value.toPrecision(7));
  return short && (Math.abs(short) >= 1e6 || Math.abs(short) < 1e-4) ? short.toExponential() : String(short);
}

// The pen lifts where a value is not defined.
function outline(points) {
  const command = (i) => (points[i - 1] ? "L" : "M");
  return points.map((point, i) => (point ? `${command(i)}${point.x.toFixed(1)} ${point.y.toFixed(1)}` : "")).join("");
}

export function nearestIndex(rounds, round) {
  return rounds.reduce((best, each, i) => (Math.abs(each - round) < Math.abs(rounds[best] - round) ? i : best), 0);
}

// `marked` is the index of the point to pick out, and `reading` its values in words. onPoint hears of the round that
// the mouse, a finger or the keyboard has picked, or of null.
export function chart({ rounds, lines, bestRound, width, marked, label, reading, onPoint }) {
  const end = rounds.at(-1);
  const across = ticks(0, end, Math.max(4, Math.floor(width / 100)), 1).filter((round) => round <= end);
  const up = valueTicks(lines);
  const left = Math.max(MARGIN.left, 14 + 7 * Math.max(...up.map((value) => tickLabel(value).length)));
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = (round) => left + ((right - left) * round) / end;
  const y = (value) => bottom - ((bottom - MARGIN.top) * (value - up[0])) / (up.at(-1) - up[0]);
  const upright = (kind, round) => h(`line.${kind}`, { x1: x(round), x2: x(round), y1: MARGIN.top, y2: bottom });

  function draw(line, i) {
    const points = line.values.map((value, k) => value != null && { x: x(rounds[k]), y: y(value) });
    const hasArea = lines.length === 1 && points.every(Boolean);
    return h(
      `g.series.color-${i % 6}`,
      h("path.area", { d: hasArea ? `${outline(points)}V${bottom}H${points[0].x}Z` : null }),
      h("path.line", { d: outline(points) }),
      points[marked] && h("circle", { cx: points[marked].x, cy: points[marked].y, r: 4 }),
    );
  }

  const roundAt = (event) => {
    const offset = event.clientX - event.currentTarget.getBoundingClientRect().left;
    return ((offset - left) / (right - left)) * end;
  };
  function onkeydown(event) {
    if (event.key === "Escape") onPoint(null);
    if (!(event.key in KEY_STEPS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    onPoint(rounds[Math.min(Math.max(marked + KEY_STEPS[event.key], 0), rounds.length - 1)]);
  }
  const slider = {
    role: "slider",
    tabindex: 0,
    "aria-label": label,
    "aria-valuemin": rounds[0],
    "aria-valuemax": end,
    "aria-valuenow": rounds[marked],
    "aria-valuetext": reading,
    onkeydown,
    onpointerdown: (event) => onPoint(roundAt(event)),
    onpointermove: (event) => onPoint(roundAt(event)),
    onpointerleave: (event) => event.pointerType === "mouse" && onPoint(null), // A finger leaves when it lifts.
  };
  return h(
    "svg.chart",
    { width, height: HEIGHT, ...slider },
    h(
      "g.axes",
      up.map((value) => [
        h("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
        h("text", { x: left - 10, y: y(value) + 4, "text-anchor": "end" }, tickLabel(value)),
      ]),
      across.map((round) => h("text", { x: x(round), y: HEIGHT - 4, "text-anchor": "middle" }, count(round))),
    ),
    h("g", bestRound && upright("best", bestRound), marked < rounds.length - 1 && upright("cursor", rounds[marked])),
    lines.map(draw),
  );
}
