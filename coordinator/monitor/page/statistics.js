// The card of the statistics server's entries, of whatever kind, and of the accumulator that training uses.

import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { empty, heading, name, search, table } from "./parts.js";

const COLUMNS = [
  ["Name", "first"],
  ["Kind"],
  ["Stamp", "number"],
  ["Adds", "number"],
  ["Stale", "number"],
  ["Repeated", "number"],
];

const dropped = (number) => h(number ? "strong.dropped" : "span.muted", count(number));

const row = (key, title, kind, stamp, applied, stale, repeated) => ({
  key,
  cells: [title, h("span.muted", kind), h("code", stamp), count(applied), dropped(stale), dropped(repeated)],
});

function entryRow({ container, name: own, kind, stamp, adds_applied, adds_stale, adds_repeated }) {
  const title = [container && h("span.muted.container", name(container), "/"), name(own)];
  return row(JSON.stringify([container, own, kind]), title, kind, stamp, adds_applied, adds_stale, adds_repeated);
}

const trainingRow = ({ stamp, partials, dropped_stale, dropped_repeated }) =>
  row("training", h("em", "training"), "built in", stamp, partials, dropped_stale, dropped_repeated);

export function statistics({ training, stats }, view) {
  const found = view.lookups.entries.answerTo(view.entrySearch);
  const [entries = [], total] = view.entrySearch ? [found?.entries, found?.count] : [stats?.entries, stats?.entry_count];
  const rows = [...(view.entrySearch ? [] : [trainingRow(training)]), ...entries.map(entryRow)];
  const nDropped =
    training.dropped_stale + training.dropped_repeated + (stats ? stats.adds_stale + stats.adds_repeated : 0);
  const shown = entries.length < total && `${entries.length} of ${count(total)} shown · `;
  return [
    heading("Statistics", shown, `${plural(nDropped, "add")} dropped`),
    stats && search("Find an entry by name, container or kind", (entrySearch) => view.set({ entrySearch })),
    rows.length ? table("Statistics", COLUMNS, rows) : empty(found ? "None matches" : "Searching"),
  ];
}
