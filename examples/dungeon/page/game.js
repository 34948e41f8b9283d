import { connect } from "./play/town";

const WIDTH = 800, HEIGHT = 500, WALK_SPEED = 160; // as in game/world.go
const $ = (id) => document.getElementById(id), held = new Set();
const say = (text) => ($("notice").textContent = text);
const clamp = (n, most) => Math.min(Math.max(n, 0), most);
let client, view, hits = [], shownPanels;

const all = (component) => [...client.entities.values()].filter((entity) => entity[component]);
const ask = (name, request) => client.call(name, request).then(() => say(""), (error) => say(error.message));

$("login").onsubmit = async (event) => {
  event.preventDefault();
  const { user, password } = event.target.elements;
  try {
    client = await connect({
      credentials: `${user.value}:${password.value}`,
      onUpdate: showPanels,
      onEvent: ({ value }) => hits.push({ ...value, at: performance.now() }),
      onDrop: () => say("Reconnecting…"),
      onReconnect: () => say(""),
      onMove: () => (hits = [], say("")),
      onClose: ({ reason }) => (show(undefined), say(reason)),
    });
    say((password.value = ""));
    show(client.view({ input, step }));
  } catch (error) {
    say(error.message);
  }
};
$("go").onclick = () => ask("Go");
$("logout").onclick = () => client.close();
onkeydown = (event) => {
  held.add(event.code);
  if (view && event.code.startsWith("Arrow")) event.preventDefault(); // which would scroll
};
onkeyup = ({ code }) => held.delete(code);
onblur = () => held.clear();

function show(next) {
  [view, $("game").hidden, $("login").hidden, $("title").textContent, shownPanels] = [next, !next, Boolean(next), "Dungeon"];
}

function input() {
  const down = (...codes) => Number(codes.some((code) => held.has(code)));
  return { X: down("ArrowRight", "KeyD") - down("ArrowLeft", "KeyA"), Y: down("ArrowDown", "KeyS") - down("ArrowUp", "KeyW") };
}

// step does what the server's system "walk" does.
function step(own, controls, { delta }) {
  for (const { Position: p } of controls ? own.values() : []) {
    const reach = (WALK_SPEED * delta) / Math.max(1, Math.hypot(controls.X, controls.Y));
    if (p) [p.X, p.Y] = [clamp(p.X + reach * controls.X, WIDTH), clamp(p.Y + reach * controls.Y, HEIGHT)];
  }
}

function describe({ Name, Attack, Defence, Heal, Seconds }) {
  const effects = [Attack && `+${Attack} attack`, Defence && `+${Defence} defence`, Heal && `heals ${Heal}`, Seconds && `${Seconds} s`];
  return `${Name} (${effects.filter(Boolean).join(", ")})`;
}

function offer(item) {
  const [name, price] = prompt("To whom, and for how much gold? For example: bob 10")?.trim().split(/\s+/) ?? [];
  if (name) ask("Propose", { Item: item, To: all("Hero").find(({ Hero }) => Hero.Name === name)?.id, Price: Number(price ?? 0) });
}

// showPanels lists each panel's rows as [text, ...buttons], where a button is [label, action].
function showPanels() {
  const [me] = all("Purse"), place = all("Place")[0]?.Place;
  if (!me || !place) return $("panels").replaceChildren((shownPanels = ""));
  const town = place.Name === "town", mine = me.Hero, bag = client.sources("ChildOf", me.id);
  $("title").textContent = `${mine.Name} in ${place.Name}: ${me.Health.Now} health, ${me.Purse.Gold} gold, ${mine.Kills} kills`;
  $("go").textContent = town ? "Enter a cave" : "Back to town";
  const panels = Object.entries({
    Shop: place.Wares.map((ware) => [describe(ware), [`Buy for ${ware.Price}`, () => ask("Buy", { Ware: ware.Name, Order: me.Purse.LastOrder + 1 })]]),
    Bag: bag.filter(({ Item }) => Item).map(({ id, Item, WornBy }) => [
      describe(Item),
      [WornBy ? "Take off" : Item.Slot ? "Wear" : "Use", () => ask("Use", { Item: id }), id],
      ["Offer", () => offer(id)],
      town && ["Sell", () => ask("Sell", { Item: id })],
    ]),
    Offers: all("Offer").filter(({ Offer }) => [Offer.From, Offer.To].includes(mine.Name)).map(({ id, Offer }) => [
      `${Offer.From} offers ${Offer.To}: ${Offer.Item} for ${Offer.Price}`,
      Offer.To === mine.Name && ["Accept", () => ask("Accept", { Offer: id }), id],
    ]),
    Heroes: all("Hero").map(({ id, Hero }) => [
      Hero.Leader === Hero.Name ? Hero.Name : `${Hero.Name}, with ${Hero.Leader}`,
      town && (id === me.id ? mine.Leader !== mine.Name : Hero.Leader !== mine.Leader) && [id === me.id ? "Leave party" : "Join party", () => ask("Follow", { Hero: id }), id],
    ]),
    Leaderboard: place.Best.map(({ Name, Kills }, i) => [`${i + 1}. ${Name}: ${Kills} kills`]),
  }).filter(([, rows]) => rows.length);

  const text = JSON.stringify(panels); // with the ids, so the buttons are made anew only if they would do something else
  if (text === shownPanels) return;
  shownPanels = text;
  const make = (tag, children, onclick) => {
    const element = Object.assign(document.createElement(tag), { onclick });
    return element.append(...children), element;
  };
  const row = ([label, ...buttons]) => make("div", [make("span", [label]), ...buttons.filter(Boolean).map(([name, action]) => make("button", [name], action))]);
  $("panels").replaceChildren(...panels.map(([name, rows]) => make("div", [make("h2", [name]), ...rows.map(row)])));
}

requestAnimationFrame(function draw(now) {
  requestAnimationFrame(draw);
  if (!view) return;
  const pen = $("field").getContext("2d");
  const box = (colour, ...rectangle) => ((pen.fillStyle = colour), pen.fillRect(...rectangle));
  const write = (colour, text, x, y) => ((pen.fillStyle = colour), pen.fillText(text, x, y));
  [pen.font, pen.textAlign] = ["13px system-ui, sans-serif", "center"];
  box(all("Place")[0]?.Place.Name === "town" ? "#33502f" : "#2a2630", 0, 0, WIDTH, HEIGHT);
  for (const { Position, Hero, Monster, Drop, Health, Owner } of view.frame().values()) {
    if (!Position) continue;
    const { X, Y } = Position, radius = Drop ? 5 : Monster ? 6 + Math.sqrt(Health.Max) : 12;
    pen.fillStyle = Drop ? "#f0c94a" : Monster ? "#c8503c" : Owner ? "#6fb7ff" : "#d8d2f0";
    pen.beginPath();
    pen.arc(X, Y, radius, 0, 2 * Math.PI);
    pen.fill();
    write("#e8e2d4", Hero?.Name ?? Monster?.Name ?? Drop.Prefab, X, Y + radius + 14);
    if (!Health) continue;
    box("#000", X - 16, Y - radius - 8, 32, 4);
    box("#7bd36b", X - 16, Y - radius - 8, (32 * Health.Now) / Health.Max, 4);
  }
  hits = hits.filter(({ at }) => now - at < 600);
  for (const { At, Damage, at } of hits) write("#ffe08a", `-${Damage}`, At.X, At.Y - 26 - (now - at) / 25);
  all("Buff").forEach(({ Buff }, i) => write("#9fe0ff", describe(Buff), WIDTH / 2, 22 + 18 * i));
});
