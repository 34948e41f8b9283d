// Gives the client scripted messages in place of a socket, and prints what its handlers find.
import { readFileSync } from "node:fs";

let opened;
const nextSocket = () => new Promise((resolve) => (opened = resolve));
globalThis.WebSocket = class {
  constructor() { opened(this); }
  send() {}
  close() {}
  greet() {
    const schema = [{ name: "Target", role: "public", type: "key" }];
    this.onmessage({ data: JSON.stringify({ client: 1, schema, timeout: 60000, reconnect: 60000 }) });
  }
  // Sends a full update in which entity i + 1 has the target targets[i].
  show(...targets) {
    const arrivals = targets.flatMap(() => [1, 1]), changes = targets.flatMap((target) => [1, 1, target, 0]);
    this.onmessage({ data: Uint8Array.of(1, 0, 0, 0, ...arrivals, 0, ...changes, 0).buffer });
  }
};

const { connect } = await import("data:text/javascript," + encodeURIComponent(readFileSync("client.js", "utf8")));
const first = nextSocket();
const joining = connect({
  url: "http://127.0.0.1/",
  onUpdate({ spawned }) {
    if (client.id !== 1) console.log("a handler cannot use the client");
    for (const { id, Target } of spawned) {
      if (client.entities.get(Target).Target) console.log(id, "leads to", Target);
    }
  },
  onReconnect() {
    console.log("a bug in onReconnect");
    throw new Error("expected");
  },
});
let socket = await first;
socket.greet();
setTimeout(() => { // as from a socket, once the promise is awaited; node delivers both before the promise's reactions run
  socket.show(2, 1);
  socket.show(2, 1);
});
const client = await joining;

const second = nextSocket();
socket.onerror();
socket = await second;
socket.greet();
try {
  socket.show(2, 1, 1);
} catch (error) {
  if (error.message !== "expected") throw error;
}
client.close();
