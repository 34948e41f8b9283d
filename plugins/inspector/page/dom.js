// Builds elements and brings the document up to date with them. Strings only ever
// become text nodes and attribute values, so nothing from a world is markup.

const shapes = new Set(["svg", "g", "path", "rect", "line", "text", "title", "defs", "marker"]);
const handlers = ["onclick", "onchange", "onkeydown", "onpointerenter", "onpointerleave"];

// h("td.number", {title: "…"}, children...) makes an element. The attributes are optional.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = shapes.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "class") classes.push(value);
    else if (handlers.includes(name)) element[name] = value;
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.some(Boolean)) element.setAttribute("class", classes.filter(Boolean).join(" "));
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== false && value !== null && value !== undefined;

// update gives parent these children, but keeps the nodes that it has where it can,
// so that live data does not take away focus, scrolling or a click half made.
export function update(parent, children) {
  const old = [...parent.childNodes];
  const wanted = children.flat(Infinity).filter(present);
  wanted.forEach((node, i) => (old[i] ? morph(old[i], node) : parent.append(node)));
  old.slice(wanted.length).forEach((node) => node.remove());
}

function morph(old, wanted) {
  if (old.nodeName !== wanted.nodeName || old.dataset?.id !== wanted.dataset?.id) return old.replaceWith(wanted);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return;
  }
  for (const name of handlers) old[name] = wanted[name];
  // :is() forgives a browser that does not know :open.
  if (old === document.activeElement && old.matches(":is(input:not([type]), select:open)")) return;
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const { value, checked } = wanted;
  update(old, [...wanted.childNodes]);
  if (old.matches("input, select") && old.value !== value) old.value = value;
  if (old.matches("input")) old.checked = checked;
}

// field is a text box that is not updated while it has the focus. Enter submits it,
// and Escape or leaving it gives up.
export function field(attributes, submit) {
  return h("input", {
    spellcheck: "false", autocomplete: "off", ...attributes,
    onkeydown: ({ key, target }) => {
      if (key === "Enter") submit(target.value);
      if (key === "Enter" || key === "Escape") target.blur();
    },
  });
}

// menu is a list to pick one name from, which then goes back to its label.
export function menu(id, label, names, pick) {
  const onchange = ({ target }) => {
    pick(target.value);
    target.value = "";
  };
  return h("select", { id, "aria-label": label, onchange },
    h("option", { value: "" }, label), names.toSorted().map((name) => h("option", { value: name }, name)));
}

export function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return h("p.empty", whenEmpty);
  const cell = (heading) => (heading.startsWith("#") ? h("th.number", heading.slice(1)) : h("th", heading));
  return h("table", h("thead", h("tr", headings.map(cell))), h("tbody", rows));
}

export const card = (title, aside, ...content) => h("section.card", h("h2", title, h("small", aside)), content);
export const tile = (label, value, tone) => h("div.tile", { class: tone }, h("b", value), h("span", label));
export const chip = (kind, name) => h("span.chip", { class: kind, title: `${kind} ${name}` }, short(name));

// short drops the packages from the names of types: "{game.Ship}" becomes "{Ship}".
export const short = (name) => name.replace(/\b(?:[\w.-]+\/)*[a-z]\w*\.(?=[A-Z])/g, "");

export const count = (n) => n.toLocaleString("en");
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const bytes = (n) => scaled(n, 1024, ["B", "KiB", "MiB", "GiB"]);
export const duration = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);

function scaled(n, base, units) {
  let unit = 0;
  for (; n >= base && unit < units.length - 1; unit++) n /= base;
  return `${n.toFixed(unit === 0 || n >= 100 ? 0 : 1)} ${units[unit]}`;
}
