// A program against the declarations of the tests' schema. The compiler fails if an expected error is missing.
import { connect, type Id } from "/play";

const client = await connect({
  onUpdate({ changed }) {
    for (const { Position, Sample } of changed) {
      const x: number | undefined = Position?.X;
      const target: Id | undefined = Sample?.Target;
      const score: number | undefined = Sample?.Scores.get("a");
      // @ts-expect-error an entity may lack a component
      Position.X;
      // @ts-expect-error a pointer may be null
      Sample!.Maybe.Coins;
      // @ts-expect-error 64 bits may not fit a number
      const low: number = Sample!.Low;
      // @ts-expect-error values are not to be changed
      Position!.X = 1;
    }
  },
  onEvent(event) {
    if (event.name === "Notice") event.value.Text.trim();
    // @ts-expect-error that is another event's field
    if (event.name === "Hit") event.value.Text;
  },
});

client.send("Move", { X: 1 });
client.send("Sample", { Pair: [1, 2], Blob: new Uint8Array(1), Scores: new Map([["a", 1]]), Maybe: null });
const { Item } = await client.call("Buy", { Price: 3 });
const parent: Id | undefined = client.sources("ChildOf", Item)[0].ChildOf?.Target;

// @ts-expect-error no such input
client.send("Jump");
// @ts-expect-error no such field
client.send("Move", { x: 1 });
// @ts-expect-error an array has its length
client.send("Sample", { Pair: [1] });
// @ts-expect-error no such request
client.call("Move");
// @ts-expect-error no such relation
client.sources("Position", Item);
// @ts-expect-error another schema's
connect({ fingerprint: "0" });

const view = client.view({
  input: () => ({ X: 1 }),
  step(own, input, { delta, spawn }) {
    for (const { Position } of own.values()) if (Position && input) Position.X += input.X * delta;
    if (input?.Fire) spawn({ Position: { X: 0, Y: 0 } });
  },
});
const drawn: number | undefined = view.frame().get(Item)?.Position?.X;
// @ts-expect-error no such field
client.view({ input: () => ({ Z: 1 }), step() {} });
