// Archetypes, groups and components, with their counts and memory.

import { bytes, card, chip, count, duration, h, table, tile } from "./dom.js";
import { get, linkTo } from "./session.js";

export const title = "World";
export const load = () => get("world");

export function draw(world, { status }) {
  const row = (search, label, item) => h("tr", { "data-id": JSON.stringify(search) },
    h("td", h("a.chips", { href: linkTo("entities", search) }, label)),
    h("td.share", h("meter", { value: item.count, max: Math.max(world.entities, 1), "aria-label": "Share of all entities" })),
    h("td.number", count(item.count)),
    h("td.number", bytes(item.bytes)));
  const headings = (first) => [first, h("th.share"), "#Entities", "#Memory"];
  const hidden = world.archetypeCount - world.archetypes.length;
  return [
    h("div.tiles",
      tile("entities", count(world.entities)),
      tile("of storage", bytes(world.bytes)),
      tile("archetypes", count(world.archetypeCount)),
      tile("groups", count(world.groups.length)),
      tile("simulated", duration(status.elapsed)),
      tile("waiting in the inbox", count(status.inbox))),
    h("div.columns",
      h("div",
        card("Archetypes", hidden > 0 ? `the largest; ${count(hidden)} more are not shown` : "largest first",
          table(headings("Components"), world.archetypes.map((a) => row({ archetype: a.id },
            a.components.length > 0 ? a.components.map((name) => chip("component", name)) : "no components", a)),
          "Nothing has been spawned yet.")),
        card("Groups", "memory is that of the members' rows",
          table(headings("Terms"), world.groups.map((g) => row({ group: g.name }, chip("group", g.name), g)), "There are no groups."))),
      card("Components", "",
        table(headings("Name"), world.components.map((c) => row({ with: c.name },
          [chip("component", c.name), h("small", c.size === 0 ? "tag" : bytes(c.size), c.sparse && ", sparse")], c)),
        "No component is registered."))),
  ];
}
