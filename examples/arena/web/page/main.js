// The connection, and the text around the canvas. Names reach the page only as
// text nodes and canvas text, never as markup.

import { connect } from "./play";
import { frameOf, place } from "./frame.js";
import { order, steer } from "./helm.js";
import { blinked, colour, draw, react } from "./scene.js";

const $ = (selector) => document.querySelector(selector);
const lag = 0.07; // seconds that the picture trails the server by, to have two frames to blend
let frames = [];
let clock = 0;
let heard = 0; // the number of the last line of news
let client;
let sent;
let lastUpdate; // when it came, or the player asked to join; undefined outside a game
let lastFrame; // when the last update came that had the own ship in it
let dropped = false;
const longestGap = 1000; // ms between the updates of a world that is running

// A browser may refuse its storage, and then the name is only forgotten.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}
withStorage((storage) => ($("#name").value ||= storage.getItem("name") ?? ""));

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  $("form").hidden = true;
  withStorage((storage) => storage.setItem("name", $("#name").value));
  lastUpdate = lastFrame = performance.now();
  try {
    client = await connect({
      credentials: $("#name").value,
      onUpdate: ({ time }) => receive(frameOf(client.entities, time)),
      onDrop: () => (dropped = true),
      onReconnect: () => ([sent, dropped] = [undefined, false]),
      onClose: ({ reason }) => disconnected(reason),
    });
  } catch (error) {
    disconnected(error.message);
  }
});
addEventListener("pagehide", () => client?.close());

setInterval(() => {
  const helm = order();
  const text = JSON.stringify(helm);
  if (helm && text !== sent) client?.send("Helm", helm);
  sent = text;
  if ($("#banner").textContent !== banner()) $("#banner").textContent = banner();
}, 1000 / 30);

// A paused world sends nothing, so the page cannot tell it from one that is held up.
function banner() {
  const wreck = own(frames.at(-1))?.wreck;
  if (dropped) return "Reconnecting";
  if (performance.now() - lastUpdate > longestGap) return "The world is paused, or is not answering";
  if (lastUpdate - lastFrame > longestGap) return "Your ship is out of sight";
  return wreck ? `Shot down. Back in ${Math.ceil(wreck)}` : "";
}

function disconnected(reason) {
  [client, frames, heard, lastUpdate, dropped] = [undefined, [], 0, undefined, false];
  for (const id of ["#leaders", "#news", "#banner"]) $(id).replaceChildren();
  $("#problem").textContent = `Disconnected: ${reason}.`;
  $("form").hidden = false;
  $("#name").focus();
}

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

const own = (frame) => frame?.ships.find((ship) => ship.key === frame.you);

function receive(frame) {
  lastUpdate = performance.now();
  if (!frame) return;
  lastFrame = lastUpdate;
  frames = [...frames.slice(-15), frame];
  for (const line of frame.news.filter((line) => line.Number > heard)) {
    heard = line.Number;
    $("#news").append(element("li", element("bdi", line.Who), ` ${line.Did} `, element("bdi", line.Whom)));
    if ($("#news").children.length > 6) $("#news").firstChild.remove();
  }
  if (!frame.leaders.some(({ key }) => key === frame.you)) {
    frame.leaders.push({ key: frame.you, name: own(frame).name, points: frame.points });
  }
  $("#leaders").replaceChildren(...frame.leaders.map(({ key, name, points }) => {
    const row = element("li", element("bdi", name), element("span", points));
    row.style.color = colour({ key, name }, frame.you);
    row.classList.toggle("you", key === frame.you);
    return row;
  }));
}

// blend returns the scene at a time between two frames.
function blend(from, to, time) {
  const t = Math.max(0, Math.min(1, (time - from.time) / (to.time - from.time || 1)));
  const mix = (kind) => {
    const next = new Map(to[kind].map((thing) => [thing.key, thing]));
    return from[kind].map((a) => {
      const b = next.get(a.key);
      if (!b || a.wreck || blinked(a, b)) return a;
      const turn = Math.atan2(Math.sin(b.heading - a.heading), Math.cos(b.heading - a.heading));
      return { ...a, x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t, heading: a.heading + turn * t };
    });
  };
  const follow = (things) => things.map((thing) => ({ ...thing, ...place(thing.track, time) }));
  return { ...from, bodies: follow(from.bodies), shots: follow(from.shots), ships: mix("ships"), wisps: mix("wisps") };
}

let last = 0;
requestAnimationFrame(function animate(now) {
  const dt = Math.min((now - last) / 1000, 0.1);
  last = now;
  let scene;
  if (frames.length) {
    const behind = frames.at(-1).time - lag - clock;
    clock += Math.abs(behind) > 0.5 ? behind : dt + behind * 0.05;
    while (frames[1]?.time <= clock) react(frames.shift(), frames[0]);
    scene = blend(frames[0], frames[1] ?? frames[0], clock);
  }
  steer(own(frames.at(-1)), dt);
  draw(scene, own(scene), now / 1000, dt);
  requestAnimationFrame(animate);
});
