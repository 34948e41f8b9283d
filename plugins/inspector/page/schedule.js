// The systems in their order, and where the time of a tick goes.

import { card, chip, count, duration, h, table, tile } from "./dom.js";
import { get, link } from "./session.js";

export const title = "Schedule";
export const load = () => get("schedule");

const slots = 240; // ticks that the server keeps
const sum = (times) => times.reduce((a, b) => a + b, 0);
const mean = (times) => sum(times) / Math.max(times.length, 1);
const most = (times) => Math.max(0, ...times);
const microseconds = (time) => (time / 1000).toLocaleString("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 });

export function draw({ budget = false, systems, ticks, overruns, overrunCount }, { place }) {
  const took = ticks.map((t) => t.took);
  const inbox = { name: "the inbox", phase: "inbox", enabled: true, took: ticks.map((t) => t.inbox) };
  const early = systems.filter((s) => s.phase === "startup" || s.phase === "early");
  const ordered = [...early, inbox, ...systems.slice(early.length)];
  const earlier = overrunCount - overruns.length;
  const measure = { mean, most }[place.get("sort")];
  const sorted = measure ? ordered.toSorted((a, b) => measure(b.took) - measure(a.took)) : ordered;
  const heading = (label, sort) => h("th", { class: sort && "number", "aria-sort": (measure ? place.get("sort") : null) === sort && (sort ? "descending" : "ascending") },
    h("a", { id: `by-${sort ?? "order"}`, href: link({ sort }), title: sort ? "Slowest first" : "In the order they run" }, label));
  const rows = sorted.map((s, i) => {
    const timed = most(s.took) > 0;
    return h("tr", { "data-id": s.name, class: !s.enabled && "dim" },
      h("td.phase", (measure || s.phase !== sorted[i - 1]?.phase) && s.phase),
      h("td", chip(s === inbox ? "stream" : "system", s.name), !s.enabled && h("small", "disabled")),
      h("td.spark", timed && sparkline(s.took)),
      h("td.number", timed ? microseconds(mean(s.took)) : "–"),
      h("td.number", timed ? microseconds(most(s.took)) : "–"),
      h("td.share", h("meter", { value: sum(s.took), max: Math.max(sum(took), 1), "aria-label": "Share of the tick" })));
  });
  return [
    h("div.tiles",
      tile("mean tick", duration(mean(took))),
      tile("99th percentile", duration(took.toSorted((a, b) => a - b)[Math.floor(took.length * 0.99)] ?? 0)),
      tile("slowest", duration(most(took))),
      budget && tile(`of a budget of ${duration(budget)}`, `${((100 * mean(took)) / budget).toFixed(1)}%`),
      tile("overruns", count(overrunCount), overrunCount > 0 && "bad")),
    card("Time per tick", ticks.length > 0 && `ticks ${count(ticks[0].tick)} to ${count(ticks.at(-1).tick)}`,
      ticks.length > 0 ? plot(ticks, ordered, budget) : h("p.empty", "Ticks are timed while this page is open. None has run yet.")),
    h("div.columns.wide",
      card("Systems", `${measure ? "slowest first" : "in the order they run"}; a time includes the reactions that the system set off`,
        table([h("th.phase", "Phase"), heading("System", null), h("th.spark", "Time per tick"), heading("Mean, µs", "mean"), heading("Most, µs", "most"), h("th.share", "Share")], rows)),
      card("Overruns", earlier > 0 ? `latest first; ${count(earlier)} earlier ones are not shown` : "latest first",
        table(["#Tick", "#Took", "#Skipped"], overruns.toReversed().map((o) =>
          h("tr", [count(o.tick), duration(o.took), count(o.skipped)].map((text) => h("td.number", text)))), "None so far. Ticks that are stepped do not count."))),
  ];
}

function plot(ticks, systems, budget) {
  const top = most(ticks.map((t) => t.took)) * 1.1 || 1;
  const y = (time) => `${100 - (100 * time) / top}%`;
  const bar = (t, i) => {
    const slowest = systems.reduce((a, b) => (b.took[i] > a.took[i] ? b : a));
    return h("rect", {
      class: budget && t.took > budget && "bad",
      x: `${(100 * (slots - ticks.length + i)) / slots}%`, width: `${80 / slots}%`, y: y(t.took), height: `${(100 * t.took) / top}%`,
    }, h("title", `tick ${t.tick}: ${duration(t.took)}, of which ${slowest.name} ${duration(slowest.took[i])}`));
  };
  const level = (time, label, tone) => h("g", { class: tone },
    h("line", { x1: 0, x2: "100%", y1: y(time), y2: y(time) }), h("text", { x: -8, y: y(time), dy: 4 }, label));
  const levels = [0.3, 0.6, 0.9].map((share) => share * top).filter((time) => !budget || Math.abs(time - budget) > top / 10);
  return h("div.plot", h("svg", { role: "img", "aria-label": "Time per tick" },
    h("g", levels.map((time) => level(time, duration(time))), budget && budget < top && level(budget, "budget", "bad")),
    h("g", ticks.map(bar))));
}

function sparkline(times) {
  const top = most(times);
  const points = times.map((time, i) => `L${slots - times.length + i + 1} ${(20 - (19 * time) / top).toFixed(1)}`);
  return h("svg", { viewBox: `0 0 ${slots} 20`, preserveAspectRatio: "none" },
    h("path", { d: `M${slots - times.length + 1} 20${points.join("")}V20Z` }));
}
