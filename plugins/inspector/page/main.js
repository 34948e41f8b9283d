// The frame of the page. A panel has load, which fetches, and draw, which does not.

import { count, h, update } from "./dom.js";
import { act, get, link, linkTo, place } from "./session.js";
import * as causes from "./causes.js";
import * as entities from "./entities.js";
import * as reactions from "./reactions.js";
import * as schedule from "./schedule.js";
import * as world from "./world.js";

const panels = new Map(Object.entries({ world, entities, schedule, reactions, causes }));
const period = 400; // ms between polls

let shown = { rooms: [] }; // all that was last loaded
let polls = 0;
let timer;

const panelName = () => (panels.has(place().get("panel")) ? place().get("panel") : "world");

async function poll() {
  clearTimeout(timer);
  if (document.hidden) return; // so that a forgotten tab costs the room nothing
  const turn = ++polls;
  const next = { rooms: shown.rooms, name: panelName(), place: place() };
  try {
    Object.assign(next, await get("rooms"));
    if (turn !== polls) return;
    if (next.rooms.length === 0) throw new Error("No room is open.");
    if (!next.place.has("room")) return location.replace(link({ room: next.rooms[0] }));
    next.status = await get("status");
    next.data = await panels.get(next.name).load(next);
  } catch (error) {
    next.problem = error.message;
  }
  if (turn !== polls) return;
  // What was last seen of a program that has gone is still worth reading.
  shown = next.problem && `${next.place}` === `${shown.place}` ? { ...shown, rooms: next.rooms, problem: next.problem } : next;
  timer = setTimeout(poll, period);
  draw();
}

function draw() {
  update(document.querySelector("header"), header(shown));
  update(document.querySelector("main"), [
    h("p.problem", { role: "status", hidden: !shown.problem }, shown.problem),
    shown.data && h("div.panel", { id: shown.name, "data-id": shown.name }, panels.get(shown.name).draw(shown.data, shown)),
  ]);
}

function header({ rooms, editable, status }) {
  const room = place().get("room");
  const onchange = ({ target }) => (location.hash = linkTo(panelName(), { room: target.value }));
  const control = (id, label) => h("button", {
    id, disabled: !editable, title: !editable && "Needs inspector.Editable()", onclick: () => act("POST", id),
  }, label);
  return [
    h("h1", h("img", { src: "page/icon.svg", alt: "" }), "Shoal"),
    h("select", { id: "room", "aria-label": "Room", onchange },
      [...new Set([...rooms, room ?? []].flat())].map((name) => h("option", { value: name, selected: name === room }, name))),
    h("nav", [...panels].map(([name, { title }]) =>
      h("a", { id: `to-${name}`, href: linkTo(name), "aria-current": name === panelName() && "page" }, title))),
    status && h("div.clock",
      !editable && h("span.badge", "read-only"),
      h("span.badge", { id: "state", class: status.paused ? "paused" : "running" }, status.paused ? "paused" : "running"),
      h("span", "tick ", h("b", { id: "tick" }, count(status.tick))),
      status.paused ? control("resume", "Resume") : control("pause", "Pause"),
      control("step", "Step")),
  ];
}

addEventListener("hashchange", poll);
addEventListener("stale", poll);
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", poll);
poll();
