// Elements are described as plain objects, and the document is patched to match, so that scrolling, focus and
// selected text survive each refresh. A string only ever becomes a text node: nothing is parsed as HTML.

const SVG_TAGS = new Set(["svg", "g", "path", "line", "circle", "text"]);

// h("td.number", {title: "..."}, "text", [more]). The attributes are optional; null and false are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasAttributes = children[0]?.constructor === Object && !children[0].tag;
  const attributes = { class: classes.join(" ") || null, ...(hasAttributes ? children.shift() : {}) };
  return { tag, attributes, children };
}

function create(wanted) {
  if (!wanted.tag) return document.createTextNode("");
  return SVG_TAGS.has(wanted.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", wanted.tag)
    : document.createElement(wanted.tag);
}

// The content security policy forbids a style attribute, but not this way of setting styles.
function setAttribute(element, name, value) {
  if (name === "style") element.style.cssText = value ?? "";
  else if (name.startsWith("on")) element[name] = value;
  else if (value == null) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

const appliedAttributes = new WeakMap();

function update(node, wanted) {
  if (!wanted.tag) {
    if (node.data !== String(wanted)) node.data = wanted;
    return;
  }
  const before = appliedAttributes.get(node) ?? {};
  for (const name in { ...before, ...wanted.attributes }) {
    if (before[name] !== wanted.attributes[name]) setAttribute(node, name, wanted.attributes[name]);
  }
  appliedAttributes.set(node, wanted.attributes);
  patch(node, wanted.children);
}

export function patch(parent, children) {
  let node = parent.firstChild;
  for (const wanted of [children].flat(Infinity)) {
    if (wanted == null || wanted === false) continue;
    if (!node || node.localName !== wanted.tag) node = parent.insertBefore(create(wanted), node);
    update(node, wanted);
    node = node.nextSibling;
  }
  while (node) {
    const surplus = node;
    node = node.nextSibling;
    surplus.remove();
  }
}
