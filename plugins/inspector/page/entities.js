// A search for entities, and one entity's values.

import { card, chip, count, field, h, menu, plural, short, table } from "./dom.js";
import { act, get, go, link, linkTo } from "./session.js";

export const title = "Entities";
const pageSize = 25;
const filters = ["with", "without", "group", "archetype"];

export async function load({ place }) {
  const offset = Math.max(Math.trunc(Number(place.get("offset"))) || 0, 0);
  const search = Object.fromEntries(filters.map((name) => [name, place.getAll(name)]));
  const key = place.get("key");
  const explain = (error) => {
    if (error.status !== 400 && error.status !== 404) throw error;
    return { problem: error.message };
  };
  const [found, entity, { components }] = await Promise.all([
    get("entities", { ...search, offset, limit: pageSize }).catch(explain),
    key && get("entity", { key }).catch(explain),
    get("components"),
  ]);
  return { search, offset, found, entity, names: components.map((c) => c.name) };
}

export function draw(data, { editable }) {
  return h("div.columns",
    h("section.card", searchBar(data), data.found.problem ? h("p.empty", data.found.problem) : results(data)),
    h("div.sticky", { id: "entity", "data-id": data.entity?.key }, details(data, editable)));
}

function searchBar({ search, names }) {
  const add = (filter) => (name) => go({ [filter]: [...new Set([...search[filter], name])], offset: null });
  return h("div.bar",
    menu("with", "With…", names, add("with")),
    menu("without", "Without…", names, add("without")),
    field({ id: "find", placeholder: "Go to a key, such as 1-42-0", "aria-label": "Key" }, (key) => go({ key: key.trim() || null })),
    filters.map((filter) => search[filter].map((value) => h("a.filter", {
      title: "Remove this filter", href: link({ [filter]: search[filter].filter((other) => other !== value), offset: null }),
    }, `${filter} ${short(value)} ×`))));
}

function results({ search, found, offset, entity }) {
  const pages = Math.max(Math.ceil(found.total / pageSize), 1);
  const page = Math.floor(offset / pageSize) + 1;
  const turn = (to) => go({ offset: (Math.min(Math.max(Math.trunc(to) || 1, 1), pages) - 1) * pageSize });
  const sought = (c) => Number(search.with.includes(c.name));
  const rows = found.entities.map((e) => h("tr.pick", { class: e.key === entity?.key && "chosen", onclick: () => go({ key: e.key }) },
    h("td.key", h("a", { href: link({ key: e.key }) }, e.key), e.kind !== "entity" && h("small", e.kind)),
    h("td.glimpses", e.components.toSorted((a, b) => sought(b) - sought(a)).map((c) => h("span", chip("component", c.name), h("code", c.text))))));
  return [
    h("div.bar.pager",
      h("b", { id: "total" }, plural(found.total, "entity", "entities")),
      h("button", { id: "previous", disabled: page <= 1, onclick: () => turn(page - 1) }, "Previous"),
      field({ id: "page", value: page, "aria-label": "Page" }, (text) => turn(Number(text))),
      h("span.dim", `of ${count(pages)}`),
      h("button", { id: "next", disabled: page >= pages, onclick: () => turn(page + 1) }, "Next")),
    table(["Key", "Components"], rows, found.total > 0 ? "This page is past the last." : "No entity matches."),
  ];
}

function details({ entity, names }, editable) {
  if (!entity || entity.problem) return h("section.card", h("p.empty", entity?.problem ?? "Pick an entity to see its components."));
  const { key } = entity;
  const lacking = names.filter((name) => !entity.components.some((c) => c.name === name));
  const component = (c) => h("div.value", { "data-id": c.name },
    h("h3", chip("component", c.name),
      editable && h("button.quiet", { onclick: () => act("DELETE", "component", { key, component: c.name }) }, "Remove")),
    rows(c, [], editable && ((path, text) => act("PATCH", "component", { key, component: c.name }, { path, text }))));
  return card(key, [entity.kind, entity.name && ` named ${entity.name}`],
    entity.components.map(component),
    entity.groups.length > 0 && h("div.bar", h("span.dim", "Member of"),
      entity.groups.map((group) => h("a", { href: linkTo("entities", { group, key }) }, chip("group", group)))),
    h("div.bar",
      h("a", { href: linkTo("causes", { filter: key }) }, "Its cascades"),
      editable && [
        menu("add", "Add a component…", lacking, (name) => act("POST", "component", { key, component: name })),
        h("button.danger", { id: "destroy", onclick: () => confirm(`Destroy ${key}?`) && act("DELETE", "entity", { key }) }, "Destroy"),
      ]));
}

// rows shows a part, and beneath it those that it has.
function rows(part, path, edit) {
  const within = (each) => [...path, each.name ?? ""];
  const cells = isVector(part) && part.parts.map((each) => control(each, within(each), edit));
  const inner = cells ? [] : (part.parts ?? []).map((each) => rows(each, within(each), edit));
  const bare = path.length === 0 && !cells && !part.text && !part.editable && !part.note;
  return bare ? inner : [
    h("div.part", h("span.name", path.at(-1) ?? "value"),
      h("span.text", cells ? h("span.vector", cells) : control(part, path, edit), part.note && h("em", part.note)),
      h("small", { title: part.type }, isReference(part) ? h("a", { href: link({ key: part.text }) }, "Key →") : short(part.type))),
    inner.length > 0 && h("div.nested", inner),
  ];
}

// A few numbers in a row, such as a position, take one line.
const isVector = ({ parts = [] }) => parts.length > 1 && parts.length <= 4 &&
  parts.every((each, i) => each.name === `${i}` && !each.note && /^(float|u?int)\d*$/.test(each.type));

const isReference = ({ type, text }) => /^core\.(Key$|Typed\[)/.test(type) && text && text !== "0-0-0";

function control({ text = "", type, editable }, path, edit) {
  // A text box would drop the line breaks of what it was given.
  if (!edit || !editable || /[\r\n]/.test(text)) return text !== "" && h("code", text);
  const name = path.join(".");
  if (type === "bool") return h("input", { name, "aria-label": name, type: "checkbox", checked: text === "true", onchange: ({ target }) => edit(path, `${target.checked}`) });
  return field({ name, "aria-label": name, value: text, title: "Enter sets it" }, (typed) => edit(path, typed));
}
