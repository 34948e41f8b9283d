// The connection, and the text around the canvas. Names reach the page only as
// text nodes and canvas text, never as markup.

import { order, steer } from "./helm.js";
import { colour, draw, react } from "./scene.js";

const $ = (selector) => document.querySelector(selector);
const lag = 0.07; // seconds that the picture trails the server by, to have two frames to blend
let frames = [];
let clock = 0;

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const url = new URL("play", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  let sent;
  const orders = setInterval(() => {
    const text = JSON.stringify(order());
    if (text !== "null" && text !== sent) socket.send(text);
    sent = text;
  }, 1000 / 30);

  $("form").hidden = true;
  socket.onopen = () => socket.send(JSON.stringify({ name: $("#name").value }));
  socket.onmessage = ({ data }) => receive({ bodies: [], ships: [], shots: [], news: [], leaders: [], ...JSON.parse(data) });
  socket.onclose = ({ reason }) => {
    clearInterval(orders);
    frames = [];
    for (const id of ["#leaders", "#news", "#banner"]) $(id).replaceChildren();
    $("#problem").textContent = `Disconnected: ${reason || "the server cannot be reached"}.`;
    $("form").hidden = false;
    $("#name").focus();
  };
});

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

const own = (frame) => frame?.ships.find((ship) => ship.key === frame.you);

function receive(frame) {
  frames = [...frames.slice(-15), frame];
  for (const line of frame.news) {
    $("#news").append(element("li", element("bdi", line.who), ` ${line.did} `, element("bdi", line.whom ?? "")));
    if ($("#news").children.length > 6) $("#news").firstChild.remove();
  }
  if (!frame.leaders.some(({ key }) => key === frame.you)) {
    frame.leaders.push({ key: frame.you, name: own(frame).name, points: frame.points });
  }
  $("#leaders").replaceChildren(...frame.leaders.map(({ key, name, points }) => {
    const row = element("li", element("bdi", name), element("span", points));
    row.style.color = colour(key, frame.you);
    row.classList.toggle("you", key === frame.you);
    return row;
  }));
  const wreck = own(frame).wreck;
  const banner = wreck ? `Shot down. Back in ${Math.ceil(wreck)}` : "";
  if ($("#banner").textContent !== banner) $("#banner").textContent = banner;
}

// blend returns the scene at a time between two frames.
function blend(from, to, time) {
  const t = Math.max(0, Math.min(1, (time - from.time) / (to.time - from.time || 1)));
  const mix = (kind) => {
    const next = new Map(to[kind].map((thing) => [thing.key, thing]));
    return from[kind].map((a) => {
      const b = next.get(a.key);
      if (!b || a.wreck) return a;
      const turn = Math.atan2(Math.sin(b.heading - a.heading), Math.cos(b.heading - a.heading));
      return { ...a, x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t, heading: a.heading + turn * t };
    });
  };
  return { ...from, bodies: mix("bodies"), ships: mix("ships"), shots: mix("shots") };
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
