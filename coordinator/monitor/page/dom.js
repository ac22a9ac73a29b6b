// Elements are described as plain objects, and the document is patched to match, so that scrolling, focus and
// selected text survive each refresh. A string only ever becomes a text node: nothing is parsed as HTML.

const SVG_TAGS = new Set(["svg", "g", "path", "line", "circle", "text"]);

// h("td.number", {colspan: 2}, "text", [more]). The attributes are optional; null and false are left out.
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

const descriptions = new WeakMap();

function update(node, wanted) {
  if (!wanted.tag) {
    if (node.data !== String(wanted)) node.data = wanted;
    return;
  }
  const before = descriptions.get(node)?.attributes ?? {};
  for (const name in { ...before, ...wanted.attributes }) {
    if (before[name] !== wanted.attributes[name]) setAttribute(node, name, wanted.attributes[name]);
  }
  descriptions.set(node, wanted);
  patchChildren(node, wanted.children);
}

// A node stays with the description of the same tag, class and data-key, however the list around it changes.
const identity = (each) => (each?.tag ? `${each.tag} ${each.attributes.class} ${each.attributes["data-key"]}` : "text");

function patchChildren(parent, children) {
  const wanted = [children].flat(Infinity).filter((each) => each != null && each !== false && each !== "");
  const spare = Map.groupBy(parent.childNodes, (node) => identity(descriptions.get(node)));
  const nodes = wanted.map((each) => spare.get(identity(each))?.shift() ?? create(each));
  for (const surplus of [...spare.values()].flat()) surplus.remove();
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[i]);
  });
}

// An element that is moved loses the focus, so it is given back; that of one that is gone goes to what held it.
export function patch(parent, children) {
  const focused = document.activeElement;
  const holder = focused.parentElement?.closest("[tabindex]");
  patchChildren(parent, children);
  if (document.activeElement !== focused) (focused.isConnected ? focused : holder)?.focus({ preventScroll: true });
}
