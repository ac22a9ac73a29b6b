// Small pieces that several cards share.

import { h } from "./dom.js";

const MAX_SEARCH_LENGTH = 300; // The server takes 1,023 bytes.

export const heading = (title, ...aside) => h("div.heading", h("h2", title), h("div.aside", aside));
export const empty = (title, ...hint) => h("div.empty", h("strong", title), hint);
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

// A user's text. <bdi> keeps right-to-left marks in it from reordering what is around it.
export const name = (text) => h("bdi.name", text);

// It takes the focus, so that the keyboard can scroll it.
export const scroll = (label, ...content) =>
  h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, content);

export const search = (label, onSearch) =>
  h("input.search", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    maxlength: MAX_SEARCH_LENGTH,
    oninput: (event) => onSearch(event.target.value.trim()),
  });

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// A line for a shell, with all that it needs to reach this coordinator or its group.
export function command({ access, group }, words) {
  const endpoints = group ? [group.endpoint, ...group.standbys.map((each) => each.endpoint)] : [access.endpoint];
  const options = [
    ...["--coordinator", endpoints.join(",")],
    ...(access.insecure ? ["--insecure"] : []),
    ...(access.key_file ? ["--key-file", access.key_file] : []),
  ];
  return h("code.command", ["statgrove", words, ...options.map(quoted)].join(" "));
}

// Each segment is [class, share of the whole bar].
export function meter(...segments) {
  const width = (share) => `width: ${(100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(2)}%`;
  return h(
    "span.meter",
    segments.map(([kind, share]) => h(`span.${kind}`, { style: width(share) })),
  );
}

// Each column is [title, classes]; each row is {key, kind, cells}. A last cell fills the columns that are left.
// In a narrow window each row wraps, and its cells show their own titles.
export function table(label, columns, rows) {
  const cell = (content, i, cells) =>
    i === cells.length - 1 && cells.length < columns.length
      ? h("td", { colspan: columns.length - i }, content)
      : h("td", { class: columns[i][1], "data-title": i > 1 ? columns[i][0] : null }, content);
  const head = columns.map(([title, classes]) => h("th", { class: classes, scope: "col" }, title));
  const body = rows.map(({ key, kind, cells }) => h("tr", { "data-key": key, class: kind }, cells.map(cell)));
  return scroll(label, h("table", h("thead", h("tr", head)), h("tbody", body)));
}
