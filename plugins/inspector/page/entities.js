// A search for entities, and one entity's values.

import { chip, count, field, h, menu, plural, short, table } from "./dom.js";
import { details } from "./entity.js";
import { explain, get, go, link } from "./session.js";
import { glimpses } from "./values.js";

export const title = "Entities";
const pageSize = 25;
const filters = ["with", "without", "group", "archetype"];

export async function load({ place }) {
  const offset = Math.max(Math.trunc(Number(place.get("offset"))) || 0, 0);
  const search = Object.fromEntries(filters.map((name) => [name, place.getAll(name)]));
  const key = place.get("key");
  const [found, entity, written, { components }] = await Promise.all([
    get("entities", { ...search, offset, limit: pageSize }).catch(explain),
    key && get("entity", { key }).catch(explain),
    key && get("writes", { key }).catch(explain),
    get("components"),
  ]);
  return { search, offset, found, key, entity, written, components, names: components.map((c) => c.name) };
}

export function draw(data, { editable }) {
  return h("div.columns",
    h("section.card", searchBar(data), data.found.problem ? h("p.empty", data.found.problem) : results(data)),
    h("div.sticky", { id: "entity", "data-id": `entity ${data.key}`, class: data.key && "open" }, details(data, editable)));
}

function searchBar({ search, names }) {
  const add = (filter) => (name) => go({ [filter]: [...new Set([...search[filter], name])], offset: null });
  return h("div.bar",
    menu("with", "With…", names, add("with")),
    menu("without", "Without…", names, add("without")),
    field({ id: "find", placeholder: "Go to a key, such as 1-42-0", "aria-label": "Key" }, (key) => go({ key: key.trim() || null })),
    filters.map((filter) => search[filter].map((value) => h("a.filter", {
      "data-id": `${filter} ${value}`, title: "Remove this filter", href: link({ [filter]: search[filter].filter((other) => other !== value), offset: null }),
    }, `${filter} ${short(value)} ×`))));
}

function results({ search, found, offset, entity }) {
  const pages = Math.max(Math.ceil(found.total / pageSize), 1);
  const page = Math.floor(offset / pageSize) + 1;
  const turn = (to) => go({ offset: (Math.min(Math.max(Math.trunc(to) || 1, 1), pages) - 1) * pageSize });
  const sought = (c) => Number(search.with.includes(c.name));
  const rows = found.entities.map((e) => h("tr.pick", { "data-id": e.key, class: e.key === entity?.key && "chosen", onclick: () => go({ key: e.key }) },
    h("td.key", h("a", { href: link({ key: e.key }) }, e.key), e.kind !== "entity" && h("small", e.kind)),
    h("td", glimpses(e.components.toSorted((a, b) => sought(b) - sought(a)), chip))));
  return [
    h("div.bar.pager",
      h("b", { id: "total" }, plural(found.total, "entity", "entities")),
      h("button", { id: "previous", "data-repeats": true, disabled: page <= 1, onclick: () => turn(page - 1) }, "Previous"),
      field({ id: "page", value: page, "aria-label": "Page" }, (text) => turn(Number(text))),
      h("span.dim", `of ${count(pages)}`),
      h("button", { id: "next", "data-repeats": true, disabled: page >= pages, onclick: () => turn(page + 1) }, "Next")),
    table(["Key", "Components"], rows, found.total > 0 ? "This page is past the last." : "No entity matches."),
  ];
}
