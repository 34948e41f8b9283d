// The frame of the page. A panel has load, which fetches, and draw, which does not.

import { count, h, update } from "./dom.js";
import { act, get, link, linkTo, notify, place, silence, world as seen } from "./session.js";
import * as causes from "./causes.js";
import * as entities from "./entities.js";
import * as reactions from "./reactions.js";
import { timeLine } from "./replay.js";
import * as schedule from "./schedule.js";
import * as world from "./world.js";

const panels = new Map(Object.entries({ world, entities, schedule, reactions, causes }));
const period = 400; // ms between polls
const overdue = 2500; // ms that a poll may take before the page warns

let shown = { rooms: [] }; // all that was last loaded
let polls = 0;
let timer;
let alarm; // runs from the start of a poll until any poll ends
const worlds = new Map(); // by room: the id that it had last
const renewed = new Map(); // by room: when it was found to have a new world
const places = new Map(); // by link to a panel: where the user was in it

const panelName = () => (panels.has(place().get("panel")) ? place().get("panel") : "world");

async function poll() {
  clearTimeout(timer);
  if (document.hidden) return; // so that a forgotten tab costs the room nothing
  const turn = ++polls;
  if (place().has("room")) places.set(linkTo(panelName()), link({ panel: panelName() }));
  alarm ??= setTimeout(() => {
    shown.problem = silence;
    draw();
  }, overdue);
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
  alarm = clearTimeout(alarm);
  if (!next.problem) noteWorld(next.place.get("room"), next.status.world);
  const moved = next.name !== shown.name;
  // What was last seen of a program that has gone is still worth reading.
  shown = next.problem && `${next.place}` === `${shown.place}` ? { ...shown, rooms: next.rooms, problem: next.problem } : next;
  timer = setTimeout(poll, period);
  draw();
  if (moved) scrollTo(0, 0);
}

function noteWorld(room, id) {
  if (worlds.has(room) && worlds.get(room) !== id) {
    renewed.set(room, new Date());
    notify(); // whatever it says is about the old world
  }
  worlds.set(room, (seen.id = id));
}

function warnings({ problem, data, status }) {
  const room = place().get("room");
  const dismiss = () => {
    renewed.delete(room);
    draw();
  };
  return [
    problem && h("p.problem", problem, data && " What is shown is out of date."),
    status?.replay?.problem && h("p.problem", { id: "replay-problem" }, status.replay.problem),
    renewed.has(room) && h("p.renewed",
      `This is a new world: the program or the room was restarted (seen at ${renewed.get(room).toLocaleTimeString()}). Keys may now mean other entities.`,
      h("button.quiet", { onclick: dismiss }, "Dismiss")),
  ];
}

function draw() {
  update(document.querySelector("#warnings"), warnings(shown));
  update(document.querySelector("header"), header(shown));
  update(document.querySelector("main"), [
    shown.data && h("div.panel", { id: shown.name, "data-id": shown.name, class: shown.problem && "stale" }, panels.get(shown.name).draw(shown.data, shown)),
  ]);
}

function header({ rooms, editable, status, problem }) {
  const state = problem ? "unknown" : status?.paused ? "paused" : "running";
  const room = place().get("room");
  const onchange = ({ target }) => (location.hash = linkTo(panelName(), { room: target.value }));
  const control = (id, label) => h("button", {
    id, "data-repeats": id === "step", disabled: !editable || !!problem, title: !editable && "Needs inspector.Editable()", onclick: () => act("POST", id),
  }, label);
  return [
    h("h1", h("img", { src: "page/icon.svg", alt: "" }), "Shoal"),
    h("select", { id: "room", "aria-label": "Room", onchange },
      [...new Set([...rooms, room ?? []].flat())].map((name) => h("option", { value: name, selected: name === room }, name))),
    h("nav", [...panels].map(([name, { title }]) =>
      h("a", { id: `to-${name}`, href: (name !== panelName() && places.get(linkTo(name))) || linkTo(name), "aria-current": name === panelName() && "page" }, title))),
    status && h("div.clock",
      status.replay && h("span.badge", "replay"),
      !editable && h("span.badge", "read-only"),
      h("span.badge", { id: "state", class: state }, state),
      h("span", "tick ", h("b", { id: "tick" }, count(status.tick))),
      !status.replay && [status.paused ? control("resume", "Resume") : control("pause", "Pause"), control("step", "Step")],
      editable && h("button", {
        id: "undo", disabled: !status.undo || !!problem, title: status.undo ? `Undo ${status.undo}` : "There is no edit to undo", onclick: () => act("POST", "undo"),
      }, "Undo")),
    status?.replay && timeLine(status, !!problem),
  ];
}

addEventListener("hashchange", () => {
  // A box or a menu that had the focus would keep its part of the last view on the screen.
  if (document.activeElement.matches("main :is(input:not(.typed), select)") && panelName() !== shown.name) document.activeElement.blur();
  poll();
});
addEventListener("stale", poll);
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", () => {
  alarm = clearTimeout(alarm);
  poll();
});
poll();
