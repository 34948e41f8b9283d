// Makes calls to the server at the URL that it is given, and prints what it is told.
import { readFileSync } from "node:fs";

const { connect } = await import("data:text/javascript," + encodeURIComponent(readFileSync("client.js", "utf8")));
const label = (id) => client.entities.get(id).Label.Text;
const client = await connect({
  url: process.argv[2],
  onEvent: ({ name, value }) => console.log(name, value.Text ?? label(value.Who)),
  onDrop: () => console.log("dropped"),
});
console.log("bought", label((await client.call("Buy", { Price: 1 })).Item));
await client.call("Buy", { Price: 2 }).catch((error) => console.log(error.refusal, "|", error.message));
await client.call("Sell").catch((error) => console.log(error.message));
console.log("left", (await client.call("Buy", { Price: 3 })).Left);
const [kicking, unanswered] = [client.call("Buy", { Price: 4 }), client.call("Buy", { Price: 1 }).catch((error) => error.code)];
console.log("left", (await kicking).Left);
console.log(await unanswered);
