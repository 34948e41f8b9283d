// The picture of what reacts to what.

import { card, chip, count, field, h, plural, short, table } from "./dom.js";
import { arrange } from "./layout.js";
import { explain, get, go, link, linkTo, redraw } from "./session.js";
import { inline, rows } from "./values.js";

export const title = "Reactions";

export async function load({ place }) {
  const [, name] = place.get("node")?.match(/^computed (.*)$/s) ?? [];
  const [picture, held] = await Promise.all([get("reactions"), name !== undefined && get("computed", { name }).catch(explain)]);
  return { ...picture, held };
}

const kinds = ["component", "group", "computed", "stream", "system"];
const verbs = { all: "is required by", any: "is one choice of", none: "is excluded by", input: "feeds", trigger: "triggers", write: "wrote" };
const longestLabel = 34;
const smallest = { whole: 0.75, part: 0.55 }; // the picture shrinks this far to fit, and then scrolls
let hovered;

export function draw(picture, { place }) {
  const nodes = picture.nodes.map((node) => ({ ...node, id: `${node.kind} ${node.name}`, ...labelOf(node) }));
  const edges = picture.edges.map((edge) => ({ ...edge, from: nodes[edge.from], to: nodes[edge.to] }));
  const chosen = nodes.find((node) => node.id === place.get("node"));
  const wires = chosen ? around(chosen, edges) : overview(edges);
  const wired = new Set([chosen ?? [], wires.map((edge) => [edge.from, edge.to])].flat(2)); // loops are cut behind the first
  const pick = (node) => h("a", { "data-id": node.id, href: link({ node: node.id }) }, chip(node.kind, node.name));
  const drawing = wired.size > 0 ? h("div.picture", graph([...wired], wires, chosen)) : h("p.empty", "Nothing reacts to anything yet.");
  if (chosen) {
    return [card(chip(chosen.kind, chosen.name), further(chosen), drawing,
      h("ul.facts", edges.filter((edge) => edge.from === chosen || edge.to === chosen).map((edge) =>
        h("li", pick(edge.from), ` ${verbs[edge.type]} `, pick(edge.to), edge.phases && h("small", edge.phases.join(", ")))))),
    picture.held && contents(picture.held)];
  }
  const sought = place.get("find") ?? "";
  const found = nodes.filter(({ name }) => [name, short(name)].some((each) => each.toLowerCase().includes(sought.toLowerCase())));
  const loose = nodes.filter((node) => !wired.has(node));
  return [
    h("section.card", { "data-id": "find" }, h("div.bar",
      field({ id: "find", value: sought, placeholder: "Find by name", "aria-label": "Name" }, (text) => go({ find: text.trim() || null })),
      sought !== "" && h("span.chips", { id: "found" }, found.length > 0 ? found.map(pick) : h("span.dim", "Nothing has such a name.")))),
    card("What reacts to what", [h("span.chips", kinds.map((kind) => chip(kind, kind))),
      " Click a node for all that leads to it and follows. Dotted: an exclusion. Dashed: a recorded write."], drawing),
    loose.length > 0 && card("Outside the picture", "systems that run by the schedule, a timer or an outside source, and what sets off no system", h("div.bar", loose.map(pick))),
  ];
}

// contents shows what the computeds of one name hold.
function contents({ problem, count: namesakes, contents: all }) {
  if (problem) return h("section.card", { id: "contents" }, h("p.empty", problem));
  const headings = { collection: ["Entity", "Element"], group: ["Member"], ranking: ["#Rank", "Member", "Element"], totals: ["Label", "Total"], join: ["Left", "Right"] };
  const nouns = { collection: "element", group: "member", ranking: "member", totals: "total", join: "pair" };
  const one = ({ kind, count: total, items }) => {
    if (kind === "value") return card("Value", "", h("div.value", items[0].value ? rows(items[0].value) : h("code", "nil")));
    const row = ({ label, value }, rank) => h("tr", kind === "ranking" && h("td.number", rank),
      h("td.label", label ? inline(label) : "nil"), kind !== "group" && h("td", value ? inline(value) : "nil"));
    return card(plural(total, nouns[kind]), total > items.length && `the first ${count(items.length)} are shown`, table(headings[kind], items.map(row), "It is empty."));
  };
  return h("div.panel", { id: "contents" }, all.map(one), namesakes > all.length && h("p.hint", `${count(namesakes - all.length)} more computeds have this name.`));
}

// overview leaves out writes, which close loops, groups that are only looped over, and
// history, which most reactive systems follow only to keep their own state true.
function overview(edges) {
  const wires = edges.filter((edge) => edge.type !== "write" && edge.from.id !== "stream history");
  const feeding = new Set(wires.map((edge) => edge.from));
  return wires.filter((edge) => edge.to.kind !== "group" || feeding.has(edge.to));
}

// around returns the edges that lead to a node or follow from it, and its own writes.
function around(node, edges) {
  const wires = edges.filter((edge) => edge.type !== "write");
  const met = new Set([...reach(node, wires, "from", "to"), ...reach(node, wires, "to", "from")]);
  return edges.filter((edge) => met.has(edge) || edge.from === node || edge.to === node);
}

function labelOf({ name }) {
  const text = [...short(name)];
  const label = text.length > longestLabel ? `${text.slice(0, longestLabel - 1).join("")}…` : text.join("");
  return { label, width: Math.min(text.length, longestLabel) * 7.3 + 20 };
}

function further({ kind, name }) {
  const search = { component: { with: name }, group: { group: name } }[kind];
  return [search && h("a", { href: linkTo("entities", search) }, "Its entities"), " ",
    h("a", { href: linkTo("causes", { filter: name }) }, "Its cascades"), " ", h("a", { href: linkTo("reactions") }, "The whole picture")];
}

function graph(nodes, wires, chosen) {
  const { width, height } = arrange(nodes, wires);
  const focus = nodes.find((node) => node.id === hovered);
  const lit = new Set(focus ? [...reach(focus, wires, "from", "to"), ...reach(focus, wires, "to", "from")] : [...nodes, ...wires]);
  const hover = (id) => () => {
    hovered = id;
    redraw();
  };
  const drawEdge = (edge) => h("path.edge", { class: `${edge.type} ${lit.has(edge) ? "" : "faded"}`, d: route(edge), "marker-end": "url(#arrow)" },
    h("title", `${edge.from.name} ${verbs[edge.type]} ${edge.to.name}`));
  const drawNode = (node) => {
    const choose = () => {
      hovered = undefined;
      go({ node: node.id });
    };
    return h("g.node", {
      "data-id": node.id,
      class: `${node.kind} ${lit.has(node) ? "" : "faded"} ${node === chosen ? "central" : ""}`, transform: `translate(${node.x} ${node.y})`, tabindex: 0, role: "button",
      onclick: choose, onkeydown: ({ key }) => key === "Enter" && choose(), onpointerenter: hover(node.id), onpointerleave: hover(undefined),
    }, h("title", node.id), h("rect", { y: -13, width: node.width, height: 26, rx: node.kind === "system" ? 13 : 5 }), h("text", { x: 10, y: 4 }, node.label));
  };
  const room = document.querySelector("main").clientWidth - 40;
  const scale = Math.min(Math.max(room / (width + 80), chosen ? smallest.part : smallest.whole), 1);
  return h("svg", { width: (width + 80) * scale, height: height * scale, viewBox: `-40 0 ${width + 80} ${height}` },
    h("defs", h("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, h("path", { d: "M0 0L8 4L0 8z" }))),
    h("g", wires.map(drawEdge)), h("g", nodes.map(drawNode)));
}

// reach returns the edges and nodes that are met by going one way from a node.
function reach(start, edges, near, far) {
  const next = Map.groupBy(edges, (edge) => edge[near]);
  const met = new Set([start]);
  for (const item of met) for (const edge of next.get(item) ?? []) met.add(edge).add(edge[far]);
  return met;
}

function route({ from, to, path }) {
  if (!path) return `M${from.x + from.width} ${from.y}C${from.x + from.width + 90} ${from.y + 50} ${to.x - 90} ${to.y + 50} ${to.x} ${to.y}`;
  return `M${from.x + from.width} ${from.y}${path.slice(1).map((item, i) => {
    const middle = (path[i].end + item.x) / 2;
    return `H${path[i].end}C${middle} ${path[i].y} ${middle} ${item.y} ${item.x - 6} ${item.y}H${item.x}`;
  }).join("")}`;
}
