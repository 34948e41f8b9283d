// Follows its hero to the cave and back, while it predicts, and prints what it is told.
import { readFileSync } from "node:fs";

const { connect } = await import("data:text/javascript," + encodeURIComponent(readFileSync("client.js", "utf8")));
let arrived;
const client = await connect({ url: process.argv[2], credentials: "ann", onMove: ({ url }) => arrived(url.split("/").at(-1)) });
const view = client.view({ input: () => ({}), step() {} }), id = client.id;
for (const Room of ["cave-1", "town"]) {
  view.frame();
  const arrival = new Promise((resolve) => (arrived = resolve));
  const [first, second] = [client.call("Cross", { Room }), client.call("Cross", { Room }).catch((error) => `${error.code} ${error.notRun}`)];
  console.log((await first).Room, await second, await arrival, client.id === id);
  console.log([...view.frame().values()].map(({ Signpost, Owner }) => Signpost.Text + (Owner ? "!" : "")).sort().join());
}
client.close();
