// The connection, and the text around the canvas. Names reach the page only as
// text nodes and canvas text, never as markup.

import { connect } from "./play";
import { flight } from "./flight.js";
import { frameOf } from "./frame.js";
import { order, steer } from "./helm.js";
import { colour, draw, explode, react } from "./scene.js";

const $ = (selector) => document.querySelector(selector);
let latest; // the frame of the last update
let drawn; // the last frame that was drawn
let view, ship; // the client's, and the prediction of its own ship
let heard = 0; // the number of the last line of news
let client;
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
      onEvent: ({ value }) => explode(drawn, value.Ship), // the only one is a Blast
      onDrop: () => (dropped = true),
      onReconnect: () => (dropped = false),
      onClose: ({ reason }) => disconnected(reason),
    });
    ship = flight(client.entities);
    view = client.view({ input: () => order() ?? { Course: own(latest)?.heading }, step: ship.step });
  } catch (error) {
    disconnected(error.message);
  }
});
addEventListener("pagehide", () => client?.close());

setInterval(() => {
  if ($("#banner").textContent !== banner()) $("#banner").textContent = banner();
}, 1000 / 30);

// A paused world sends nothing, so the page cannot tell it from one that is held up.
function banner() {
  const wreck = own(latest)?.wreck;
  if (dropped) return "Reconnecting";
  if (performance.now() - lastUpdate > longestGap) return "The world is paused, or is not answering";
  if (lastUpdate - lastFrame > longestGap) return "Your ship is out of sight";
  return wreck ? `Shot down. Back in ${Math.ceil(wreck)}` : "";
}

function disconnected(reason) {
  client = view = latest = drawn = lastUpdate = undefined;
  [heard, dropped] = [0, false];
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
  latest = frame;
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

let last = 0;
requestAnimationFrame(function animate(now) {
  const dt = Math.min((now - last) / 1000, 0.1);
  last = now;
  steer(own(latest && drawn), dt);
  const scene = view && frameOf(view.frame(), view.time, ship.time);
  if (scene && drawn) react(drawn, scene);
  drawn = scene ?? drawn;
  draw(drawn, own(drawn), now / 1000, dt);
  requestAnimationFrame(animate);
});
