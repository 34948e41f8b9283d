// Gives a client recorded sessions in place of a socket, and prints what it has after each update: see realm_test.go.
import { readFileSync } from "node:fs";

let socket;
globalThis.WebSocket = class {
  constructor() { socket = this; }
  send() {}
  close() {}
};
const { connect } = await import("data:text/javascript," + encodeURIComponent(readFileSync(process.argv[2], "utf8")));

function portraits(client) {
  const all = [...client.entities.values()];
  const name = (id) => (id ? client.entities.get(id).Label?.Text ?? "?" : "");
  const sourcesByHand = (relation, id) => all
    .flatMap((source) => [source[relation] ?? []].flat().filter((link) => link.Target === id).map((link) => [link.Order, source]))
    .sort(([a], [b]) => a - b).map(([, source]) => source);
  const sources = (relation, id) => (client.sources?.(relation, id) ?? sourcesByHand(relation, id)).map(({ id }) => name(id));
  return all.map(({ id, Position, Body, Route, Purse, Owner, ChildOf, Holds, Likes }) => ({
    Label: name(id), Position: Position && [Position.X, Position.Y], Route: Route?.Stops,
    Body: Body && [...Body.At, Body.Heading, Body.Health, Body.Exact], Aim: name(Body?.Aim),
    Purse: Purse && [Purse.Coins], Owner: Owner && [1], Parent: name(ChildOf?.Target), Holds: name(Holds?.Target),
    Likes: Likes?.map(({ Target, Data }) => `${name(Target)} ${Data.Much}`), Children: sources("ChildOf", id), LikedBy: sources("Likes", id),
  }));
}

const results = [];
for (const { Welcome, Updates } of JSON.parse(readFileSync(0, "utf8"))) {
  const joining = connect({ url: "http://127.0.0.1/", onClose: ({ code, reason }) => code === 1000 || console.log(reason) });
  socket.onmessage({ data: Welcome });
  let client;
  for (const update of Updates) {
    socket.onmessage({ data: Uint8Array.from(Buffer.from(update, "base64")).buffer });
    results.push(portraits((client ??= await joining)));
  }
  client.close();
}
console.log(JSON.stringify(results));
