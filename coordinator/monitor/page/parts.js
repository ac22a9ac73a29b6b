// Small pieces that several cards share.

import { h } from "./dom.js";

export const heading = (title, ...aside) => h("div.heading", h("h2", title), h("div.aside", aside));
export const empty = (title, ...hint) => h("div.empty", h("strong", title), hint.length > 0 && h("p", hint));
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

// A user's text. <bdi> keeps right-to-left marks in it from reordering what is around it.
export const name = (text) => h("bdi.name", { title: text }, text);

// Each segment is [class, share of the whole bar].
export function meter(...segments) {
  const width = (share) => `width: ${(100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(2)}%`;
  return h(
    "div.meter",
    segments.map(([kind, share]) => h(`span.${kind}`, { style: width(share) })),
  );
}

// Each column is [title, classes]; each row is {kind, cells}. A last cell fills the columns that are left.
export function table(columns, rows) {
  const cell = (content, i, cells) =>
    i === cells.length - 1 && cells.length < columns.length
      ? h("td", { colspan: columns.length - i }, content)
      : h("td", { class: columns[i][1] }, content);
  const head = columns.map(([title, classes]) => h("th", { class: classes, scope: "col" }, title));
  const body = rows.map(({ kind, cells }) => h("tr", { class: kind }, cells.map(cell)));
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}
