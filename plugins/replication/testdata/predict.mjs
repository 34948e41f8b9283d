// Runs the client on a clock and a socket that the test drives. Each line of input is a frame:
// { now, messages, controls }. Each line of output says what the client sent, and what it drew.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

let now = 0, socket, sent = [], view, controls, sounds = 0;
Object.defineProperty(globalThis, "performance", { value: { now: () => now } });
globalThis.WebSocket = class {
  constructor() { socket = this; }
  send(message) { if (typeof message !== "string" && message.length > 1) sent.push(Buffer.from(message).toString("base64")); }
  close() {}
};

// The rules of the tests' plugin "shooting".
function step(own, input, { delta, replaying, spawn }) {
  for (const hero of [...own.values()].filter(({ Position }) => input && Position)) {
    hero.Position.X += 60 * delta * Math.min(Math.max(input.X, -1), 1);
    hero.Position.Y += 60 * delta * Math.min(Math.max(input.Y, -1), 1);
    if (!input.Fire || hero.reload || hero.Jammed) continue;
    hero.reload = 10;
    spawn({ Bolt: { X: 0, Left: 30, By: hero.id } });
    if (!replaying) sounds++;
  }
  for (const entity of own.values()) {
    if (entity.reload) entity.reload--;
    if (entity.Bolt && (entity.Bolt.X++, --entity.Bolt.Left === 0)) own.delete(entity.id);
  }
}

const { connect } = await import("data:text/javascript," + encodeURIComponent(readFileSync("client.js", "utf8")));
let client;
connect({ url: "http://127.0.0.1/", onClose: ({ reason }) => console.error(reason) }).then((joined) => {
  view = (client = joined).view({ input: () => controls, step });
});
socket.onopen();
for await (const line of createInterface({ input: process.stdin })) {
  const frame = JSON.parse(line);
  ({ now, controls } = frame);
  if (frame.welcome) socket.onmessage({ data: JSON.stringify(frame.welcome) });
  for (const message of frame.messages ?? []) socket.onmessage({ data: Uint8Array.from(Buffer.from(message, "base64")).buffer });
  await null; // for connect's promise
  const entities = [...(view?.frame().values() ?? [])];
  console.log(JSON.stringify({ sent, entities, sounds, corrections: view?.corrections }));
  sent = [];
}
client?.close();
