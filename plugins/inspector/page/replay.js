// The time line of a replay.

import { count, h } from "./dom.js";
import { call, notify, redraw } from "./session.js";

let wanted; // the tick that the user has asked for and the page has yet to show
let seeking = false;

async function move(parameters) {
  try {
    return await call("POST", "replay", parameters);
  } catch (error) {
    notify(error.message);
  } finally {
    dispatchEvent(new Event("stale"));
  }
}

// seek keeps one request under way, so that a drag leaves out the ticks that it has passed meanwhile.
async function seek(tick, status) {
  wanted = tick;
  redraw();
  if (seeking) return;
  seeking = true;
  for (let asked; asked !== wanted; ) {
    asked = wanted;
    status.tick = (await move({ tick: asked }))?.tick ?? status.tick;
  }
  seeking = false;
  wanted = undefined;
}

export function timeLine(status, disabled) {
  const { first, last, playing } = status.replay;
  const tick = wanted ?? status.tick;
  const step = (id, label, title, by) => h("button", {
    id, title, "aria-label": title, "data-repeats": true, disabled: disabled || tick + by < first || tick + by > last,
    onclick: () => seek((wanted ?? status.tick) + by, status),
  }, label);
  return h("div.timeline",
    h("button", { id: "play", disabled: disabled || (!playing && tick === last), onclick: () => move({ play: !playing }) }, playing ? "Pause" : "Play"),
    step("back", "‹", "One tick back", -1),
    step("forward", "›", "One tick on", 1),
    h("span", count(first)),
    h("input", { id: "time", type: "range", "aria-label": "Tick", min: first, max: last, value: tick, disabled, oninput: ({ target }) => seek(Number(target.value), status) }),
    h("span", count(last)));
}
