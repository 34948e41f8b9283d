// Builds elements and brings the document up to date with them. Strings only ever
// become text nodes and attribute values, so nothing from a world is markup.

const shapes = new Set(["svg", "g", "path", "rect", "line", "text", "title", "defs", "marker"]);
const handlers = ["onclick", "onchange", "oninput", "onblur", "onkeydown", "onkeyup", "onpointerdown", "onpointerenter", "onpointerleave"];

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

// update gives parent these children, but keeps the nodes that it has where it can, so that
// live data does not take away focus, scrolling or a click half made. An element that stands
// for one thing among others has a data-id, and never comes to stand for another.
export function update(parent, children) {
  const wanted = children.flat(Infinity).filter(present);
  const spare = Map.groupBy(parent.childNodes, identity);
  const pairs = wanted.map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) {
    if (node.contains(document.activeElement) && inUse(document.activeElement)) node.classList.add("gone");
    else node.remove();
  }
  // Moving a node takes away its focus, so the others move around that one.
  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    while (next?.classList?.contains("gone") && next !== old) next = next.nextSibling;
    if (old === next || old?.contains(document.activeElement)) next = old.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old) morph(old, node);
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.id ?? (node.id || node.classList?.[0])}`;
const inUse = (element) => element === document.activeElement && element.matches("input:not([type]), select");

function morph(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return;
  }
  for (const name of handlers) old[name] = wanted[name];
  if (inUse(old)) return;
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const { value, checked } = wanted;
  update(old, [...wanted.childNodes]);
  if (old.matches("input, select") && old.value !== value) old.value = value;
  if (old.matches("input")) old.checked = checked;
}

// field is a text box that is not updated while it has the focus. Enter or leaving it
// submits what was typed, if anything was, and Escape gives up.
export function field(attributes, submit) {
  const finish = (box) => box.classList.contains("typed") && (box.classList.remove("typed"), submit(box.value));
  return h("input", {
    spellcheck: "false", autocomplete: "off", ...attributes,
    oninput: ({ target }) => target.classList.add("typed"),
    // The box is still the active element if it is only the window that has lost the focus.
    onblur: ({ target }) => void (target !== document.activeElement && finish(target)),
    onkeydown: ({ key, target, isComposing }) => {
      if (isComposing || (key !== "Enter" && key !== "Escape")) return;
      if (key === "Enter") finish(target);
      else target.value = target.defaultValue;
      target.classList.remove("typed");
      target.blur();
    },
  });
}

// menu is a list to pick one name from, which then goes back to its label. A browser reports
// a change at each key that moves through a closed list. That only browses, and Enter picks.
export function menu(id, label, names, pick) {
  const choose = (list) => {
    const name = list.value;
    list.blur();
    list.value = "";
    if (name !== "") pick(name);
  };
  const endKey = ({ target }) => void (target.browsing = false);
  return h("span.menu", { "data-id": id },
    h("select", {
      id, "aria-label": label, onkeyup: endKey, onpointerdown: endKey, onblur: endKey,
      onchange: ({ target }) => void (target.browsing || choose(target)),
      onkeydown: (event) => {
        const { key, altKey, target } = event;
        target.browsing = !altKey && ![" ", "Enter", "F4"].includes(key);
        if (key === "Escape") target.value = "";
        if (key !== "Enter" || target.value === "") return;
        event.preventDefault();
        choose(target);
      },
    }, h("option", { value: "" }, label), names.toSorted().map((name) => h("option", { value: name }, name))),
    h("small", "Enter picks it"));
}

// The first click of a double click may change what lies under the pointer, so
// the second is dropped, unless its button is one to press again and again.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats]), input[type], a")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

export function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return h("p.empty", whenEmpty);
  const cell = (heading) => (heading instanceof Node ? heading : heading.startsWith("#") ? h("th.number", heading.slice(1)) : h("th", heading));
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
