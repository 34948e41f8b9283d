// Why did this run? Recorded ticks, with each cascade as a tree.

import { count, field, h, plural, short } from "./dom.js";
import { sentence } from "./sentence.js";
import { act, get, go, redraw } from "./session.js";

export const title = "Why did this run?";

const siblings = 50; // shown at first, of one span's effects
const deepest = 40; // shown at first, of one chain
const mostRows = 3000;
const endings = {
  complete: "", stopped: " before it was stopped", full: " before it was full", timeout: " in the minute that a recording may take",
};

let ticksWanted = 3;
let held = {}; // the recording, which is fetched again only when it has changed
const folded = new Set();
const extended = new Map();

export async function load({ status, place }) {
  const identity = `${status.recording?.serial} ${status.world}`;
  const version = JSON.stringify(status.recording);
  const filter = place.get("filter");
  if (identity !== held.identity || filter !== held.filter) [folded, extended].forEach((each) => each.clear());
  if (identity !== held.identity || version !== held.version) {
    const recording = status.recording && (await get("recording"));
    held = { identity, version, recording, roots: grow(recording?.spans ?? []) };
  }
  return Object.assign(held, { filter });
}

function grow(spans) {
  const byID = new Map(spans.map((span, place) => [span.id, Object.assign(span, { place, effects: [], weight: 1 })]));
  for (const span of spans.toReversed()) {
    span.parent = byID.get(span.cause);
    // "Removed Health, so it lost Health" says nothing unless something follows.
    const echo = span.effects.length === 0 && span.kind === "component" && span.parent?.type === "change";
    if (!span.parent || echo) continue;
    span.parent.effects.push(span);
    if (span.type !== "update") span.parent.weight += span.weight;
  }
  // Spans have one shape if their cascades differ only in the entities.
  const shapes = new Map();
  for (const span of spans.toReversed()) {
    const shape = JSON.stringify([span.type, span.name, span.phase, span.skipped, span.effects.reverse().map((effect) => effect.shape)]);
    if (!shapes.has(shape)) shapes.set(shape, shapes.size);
    span.shape = shapes.get(shape);
  }
  // After a rewind or a restore, a tick's number can come round again.
  const roots = spans.filter((span) => !span.parent);
  roots.forEach((span, i) => (span.visit = roots[i - 1]?.tick === span.tick ? roots[i - 1].visit : i));
  return roots;
}

export function draw({ recording, roots }, { place, status }) {
  const filter = place.get("filter") ?? "";
  const running = recording && !recording.ended;
  const view = { rows: mostRows, ...select(recording?.spans ?? [], filter) };
  const ticks = [...Map.groupBy(roots.filter(view.shows), (span) => span.visit)];
  return [
    h("section.card", h("div.bar",
      running ? h("button.danger", { id: "stop", onclick: () => act("DELETE", "recording") }, "Stop")
        : h("button.primary", { id: "record", onclick: () => act("POST", "recording", { ticks: ticksWanted }) }, "Record"),
      h("select", { id: "ticks", "aria-label": "Ticks to record", onchange: ({ target }) => (ticksWanted = Number(target.value)) },
        [1, 3, 10, 30, 100].map((n) => h("option", { value: n, selected: n === ticksWanted }, plural(n, "tick")))),
      field({ id: "filter", value: filter, placeholder: "Filter by a key or a name", "aria-label": "Filter" }, (text) => go({ filter: text.trim() || null })),
      h("span.dim", { id: "progress" }, progress(recording, status)))),
    roots.length > 0 && filter !== "" && view.matches.size === 0 && h("p.hint", { id: "unmatched" }, "Nothing in the recording matches the filter. This is all of it."),
    ticks.map(([visit, spans]) => h("section.card", { "data-id": visit }, h("h2", `Tick ${count(spans[0].tick)}`), branches(`visit ${visit}`, spans, view, 0))),
    view.rows <= 0 && h("p.hint", "There is more than fits here. Filter, or fold some cascades."),
  ];
}

function progress(recording, { paused }) {
  if (!recording) return "Record the next ticks in which something happens, to see what caused what.";
  if (recording.ended) return `Recorded ${plural(recording.ticks, "tick")}${endings[recording.ended]}.`;
  return `Recording: ${recording.ticks} of ${plural(recording.wanted, "tick")}.${paused ? " The room is paused: step it, or make an edit." : ""}`;
}

// select finds the spans that match a filter. Their causes and effects are shown too.
function select(spans, filter) {
  if (filter === "") return { shows: () => true, matches: new Set() };
  const text = filter.toLowerCase();
  const matches = new Set(spans.filter(({ key, name }) => key === filter || [name, short(name)].some((each) => each.toLowerCase().includes(text))));
  if (matches.size === 0) return { shows: () => true, matches };
  const shown = new Set(matches);
  for (const span of spans) if (shown.has(span.parent)) shown.add(span);
  for (const span of spans.toReversed()) if (shown.has(span) && span.parent) shown.add(span.parent);
  return { shows: (span) => shown.has(span), matches };
}

function branches(id, spans, view, depth) {
  const extend = (what, to) => () => {
    extended.set(what, to);
    redraw();
  };
  // Of many like cascades, one stands for the rest until they are asked for.
  const rows = [...Map.groupBy(spans, (span) => span.shape)].flatMap(([shape, like]) => {
    const shown = like.slice(0, extended.get(`${id} ${shape}`) ?? 1);
    const rest = like.length > shown.length &&
      h("button.quiet", { onclick: extend(`${id} ${shape}`, shown.length + siblings) }, `and ${count(like.length - shown.length)} more like it`);
    return shown.map((span) => ({ span, rest: span === shown.at(-1) && rest }));
  }).sort((a, b) => a.span.place - b.span.place);
  const limit = extended.get(id) ?? (depth > 0 && depth % deepest === 0 ? 0 : siblings);
  return h("ul.tree",
    rows.slice(0, limit).map((row) => view.rows-- > 0 && branch(row, view, depth)),
    rows.length > limit && h("li", h("button.quiet", { onclick: extend(id, limit + siblings) }, `${count(rows.length - limit)} more…`)));
}

function branch({ span, rest }, view, depth) {
  const effects = span.effects.filter(view.shows);
  const open = !folded.has(span.id);
  const toggle = () => {
    if (!folded.delete(span.id)) folded.add(span.id);
    redraw();
  };
  return h("li", { "data-id": span.id },
    h("div.span", { class: view.matches.has(span) && "match" },
      effects.length > 0 ? h("button.fold", { "data-repeats": true, onclick: toggle, "aria-expanded": `${open}`, "aria-label": "Effects" }, open ? "▾" : "▸") : h("span.fold", "·"),
      sentence(span, span.parent),
      span.parent && span.tick !== span.parent.tick && h("small", `in tick ${count(span.tick)}`),
      !open && h("small", plural(span.weight - 1 || effects.length, "effect")),
      rest),
    open && effects.length > 0 && branches(span.id, effects, view, depth + 1));
}
