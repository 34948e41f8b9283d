// One entity: its values, who wrote them, and its links.

import { card, chip, count, h, menu } from "./dom.js";
import { sentence } from "./sentence.js";
import { act, link, linkTo, redraw } from "./session.js";
import { digits, glimpses, rows } from "./values.js";

const explained = new Set(); // the components whose last write is shown with its causes

export function details({ key: asked, entity, written, components }, editable) {
  const close = asked && h("a.close", { href: link({ key: null }), "aria-label": "Close" }, "×");
  if (!entity || entity.problem) return h("section.card", { "data-id": "none" }, close, h("p.empty", entity?.problem ?? "Pick an entity to see its components."));
  const { key } = entity;
  const lacking = components.filter(({ name, derived, relation }) => !derived && !relation && !entity.components.some((c) => c.name === name));
  const component = (c) => {
    const derived = components.find(({ name }) => name === c.name)?.derived;
    return h("div.value", { "data-id": c.name },
      h("h3", chip("component", c.name), derived ? h("small", "derived") :
        editable && h("button.quiet", { onclick: () => act("DELETE", "component", { key, component: c.name }) }, "Remove")),
      rows(c, [], editable && ((path, text) => act("PATCH", "component", { key, component: c.name }, { path, text }))),
      lastWrite(c.name, written));
  };
  const showDigits = () => {
    digits.all = !digits.all;
    redraw();
  };
  return card(key, [entity.kind, entity.name && ` named ${entity.name}`], close,
    // What comes and goes lies below the controls, so that those stay under the pointer.
    h("div.bar", { "data-id": "controls" },
      editable && [
        menu("add", "Add a component…", lacking.map((c) => c.name), (name) => act("POST", "component", { key, component: name })),
        h("button.danger", { id: "destroy", onclick: () => confirm(`Destroy ${key}?`) && act("DELETE", "entity", { key }) }, "Destroy"),
      ],
      h("a", { href: linkTo("causes", { filter: key }) }, "Its cascades"),
      h("button.quiet", { id: "digits", "data-repeats": true, onclick: showDigits }, digits.all ? "Round numbers" : "Show all digits")),
    entity.links?.map(links),
    entity.components.map(component),
    entity.groups.length > 0 && h("div.bar", { "data-id": "groups" }, h("span.dim", "Member of"),
      entity.groups.map((group) => h("a", { "data-id": group, href: linkTo("entities", { group, key }) }, chip("group", group)))));
}

function links({ relation, hierarchy, incoming, count: total, more, entities }) {
  const label = hierarchy ? (incoming ? "Children" : "Parent") : incoming ? "Linked from" : "Links to";
  const rest = total - entities.length;
  return h("div.links", { "data-id": `${label} ${relation}` },
    h("h3", h("span", label, " ", h("small", "by "), chip("component", relation)), incoming && h("small", `${more ? "over " : ""}${count(total)}`)),
    h("ul", entities.map((e) => h("li", { "data-id": e.key }, h("a.key", { href: link({ key: e.key }) }, e.key), glimpses(e.components, chip)))),
    rest > 0 && h("small", `${more ? "over " : ""}${count(rest)} more are not shown`));
}

function lastWrite(name, { since, busy, writes }) {
  const chain = writes?.[name];
  if (!chain) return writes && h("p.writer", busy ? "The world is too busy to follow writes" : `No write seen since it was opened, in tick ${count(since)}`);
  const toggle = () => {
    if (!explained.delete(name)) explained.add(name);
    redraw();
  };
  // After an event, only a plain subscriber or derived state can have written.
  const run = chain.findLast((span) => span.type === "run");
  const direct = run && run === chain.findLast((span) => span.type === "run" || span.type === "event");
  const writer = direct ? ["by ", chip("system", run.name)] : run ? ["in response to ", chip("system", run.name)] : "outside any system";
  return [
    h("p.writer", "Written ", writer, ` in tick ${count(chain.at(-1).tick)}`,
      h("button.quiet", { onclick: toggle, "aria-expanded": `${explained.has(name)}` }, "Why?")),
    explained.has(name) && h("ol.why", chain.map((span, i) => !(span.type === "write" && chain[i - 1]?.type === "change") && h("li", sentence(span, chain[i - 1])))),
  ];
}
