// A tour of the JavaScript client, for node and for a browser. The Go test is its
// server, and acts on the moves that it sends: see script_test.go.

const [CHANGE, CUT, KICK] = [1, 2, 3];

const show = (value) => JSON.stringify(value, (_, v) => {
  if (typeof v === "bigint") return `${v}n`;
  return v instanceof Map || v instanceof Uint8Array ? [...v] : v;
});

export async function tour(connect, url) {
  const lines = [];
  const note = (...words) => lines.push(words.join(" "));
  const refusal = (options) => connect({ url, ...options }).then(() => note("joined"), (e) => note(e.code, e.message.split(",")[0]));
  await refusal({});
  await refusal({ credentials: "red", fingerprint: "other" });
  await refusal({ credentials: "red", token: "other" });

  let wake, closed, updates = 0;
  const until = async (done) => {
    while (!done()) await new Promise((resolve) => (wake = resolve));
  };
  const names = (entities) => entities.map((entity) => entity.Label.Text).sort().join();
  const client = await connect({
    url,
    credentials: "red",
    onUpdate({ full, spawned, changed, destroyed }) {
      if (spawned.length + changed.length + destroyed.length) {
        note(full ? "full" : "update", `+${names(spawned)} ~${names(changed)} -${names(destroyed)}`, client.entities.size);
      }
      updates++;
      wake?.();
    },
    onDrop: () => note("dropped", client.send("Move", {})),
    onReconnect: () => note("reconnected"),
    onClose(why) {
      closed = why;
      wake?.();
    },
  });
  const find = (text) => [...client.entities.values()].find((entity) => entity.Label.Text === text);
  const ship = find("ship");
  note(ship.Owner.Client === client.id, ship.Sample.Target === find("rock").id, show({ ...ship.Sample, Target: 0 }));

  for (const [name, value] of [
    ["Jump", {}], ["Move", { x: 1 }], ["Move", { X: NaN }], ["Sample", { Small: 128 }], ["Sample", { Port: -1 }],
    ["Sample", { Ratio: 1e39 }], ["Sample", { Pair: [1] }], ["Sample", { Text: "x".repeat(2000) }],
  ]) {
    try {
      client.send(name, value);
    } catch (error) {
      note(error.message);
    }
  }
  client.send("Sample", ship.Sample);
  client.send("Sample", {});

  client.send("Move", { X: CHANGE });
  await until(() => find("comet"));
  note(ship.Sample.Target, "Flag" in ship);
  await until(() => updates > 70); // which takes acknowledgements

  client.send("Move", { X: CUT });
  await until(() => !find("comet"));
  note(find("ship") === ship, "Purse" in ship);

  client.send("Move", { X: KICK });
  await until(() => closed);
  note(closed.code, closed.reason);

  await new Promise((onClose) => connect({ url, credentials: "blue", onClose }).then((other) => other.close()));
  return lines.join("\n");
}
