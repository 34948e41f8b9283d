// The JavaScript client of Shoal's replication protocol, version 1.
//
//   import { connect } from "/play";
//   const client = await connect({ onUpdate: () => draw(client.entities) });
//   client.send("Move", { X: 1 });

const PROTOCOL = 1;
const ACK_EVERY = 8;
const QUIT = 1000, STOPPED = 1001, MALFORMED = 4000, EXPIRED = 4004, LIMIT = 4005, MOVED = 4008;
const STOPPED_REASON = "the server has stopped"; // a proxy that restarts sends the same status
const FEATURES = ["pieces", "reasons", "deltas", "messages", "prediction", "travel"];
const REPLY = 0, REFUSAL = 1, EVENT = 2; // the kinds of message at the end of an update
const MAX_CALLS = 64;
const PIECE = 2, LAST_PIECE = 3, REASON = 4, MOVE = 5; // the first bytes of their messages
const REMOVE = 0, SET = 1, PATCH = 2; // what an update does to a component; 3 is a patch of every field
const MAX_SPLIT_ARRAY = 4;
const MAX_UPDATE = 64 << 20;
const TICKET_LIFE = 30000, MAX_REDIRECTS = 8;
const LOST = 3000; // a status that the server takes for a drop

/**
 * Joins a server, and resolves to a Client that has the first update. It rejects
 * with an Error whose `code` is the status that the socket was closed with.
 *
 * @param {object} [options]
 * @param {string|URL} [options.url] The server. The default is where this module came from.
 * @param {string} [options.credentials] For the server's Authenticate hook.
 * @param {string} [options.token] Of a session to take over.
 * @param {string} [options.fingerprint] Of the only schema to accept.
 * @param {function} [options.onUpdate] Gets { tick, time, full, input, spawned, changed, destroyed },
 *   with the time in seconds and three lists of entities. The first call comes just
 *   after the promise resolves.
 * @param {function} [options.onEvent] Gets { name, value }, after the onUpdate of the update that it came with.
 * @param {function} [options.onDrop] The connection is lost, and the client is trying again.
 * @param {function} [options.onReconnect] It has succeeded.
 * @param {function} [options.onMove] Gets { url } in a room that the client has travelled to, before its first onUpdate.
 *   An update with no entities has come in between, so no id stands for two entities.
 * @param {function} [options.onClose] Gets { code, reason } when the session is over.
 */
export function connect(options = {}) {
  return new Promise((resolve, reject) => new Client(options, resolve, reject));
}

class Client {
  /** Entities by id. Each is { id, kind } and its components by name, whose values are replaced, never changed. */
  entities = new Map();
  /** The session's name and its secret, and the fingerprint of the server's schema. */
  id; token; fingerprint;

  #options; #url; #joining; #socket; #welcome; #components; #inputs;
  #online = false; #early = false; #over; #timer; #giveUpAt; #pause; #attempt = 0;
  #deltas = false;
  #ticket; #holder; #moving = false; #arriving = false; #redirects = 0; // moving until the new room's first update, and arriving until its welcome
  #prediction;
  #events; #requests; #received = 0; // the number of the last message
  #calls = new Map(); #called = 0; // the unanswered calls by number, and the last number
  #latest; #view; #roundTrip; // the last update, what client.view has made, and the first handshake's milliseconds
  #baselines = new WeakMap(); // by entity and component, the fields as the server last sent them
  #sources = new Map(); // by relation and target; made when first asked for after an update

  constructor(options, resolve, reject) {
    this.#options = options;
    this.#joining = { resolve, reject };
    this.#url = new URL(options.url ?? import.meta.url, globalThis.location?.href);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#url.hash = "";
    this.token = options.token;
    this.fingerprint = options.fingerprint;
    this.#open();
  }

  /** The address of the client's room, which changes when it travels. */
  get url() {
    return this.#url.href;
  }

  /**
   * Sends an input, with zero for the fields that it lacks. It returns false if the
   * client is not connected, and throws if the server would not take the value.
   */
  send(name, value) {
    const input = this.#inputs.findIndex((input) => input.name === name);
    if (input < 0) throw new TypeError(`the schema has no input ${name}`);
    const out = [];
    putUint(out, input + 1);
    const message = this.#encode(out, this.#inputs[input], value);
    if (this.#online) this.#socket.send(message);
    return this.#online;
  }

  /**
   * Sends a request, and resolves to the reply once the entities have the state that it caused. If the
   * connection drops, the call goes on with the next one, and the server still runs it once.
   *
   * If the server refuses, it rejects with an Error that has the server's text, and as its `refusal` the text of the
   * error that the schema lists, or "". If the session ends first, the Error has that `code` instead.
   */
  async call(name, value) {
    const request = this.#requests.findIndex((request) => request.name === name);
    if (request < 0) throw new TypeError(`the schema has no request ${name}`);
    if (this.#over) throw this.#over;
    if (this.#calls.size === MAX_CALLS) throw new RangeError(`${MAX_CALLS} calls are unanswered`);
    const out = [0, 1];
    putUint(out, this.#called + 1);
    putUint(out, request);
    const message = this.#encode(out, this.#requests[request], value);
    if (this.#online) this.#socket.send(message);
    return new Promise((resolve, reject) => this.#calls.set(++this.#called, { message, type: this.#requests[request].reply, resolve, reject }));
  }

  #encode(out, { name, type }, value) {
    encode(out, type, value, name);
    if (out.length > this.#welcome.inputSize) {
      throw new RangeError(`${name} has ${out.length} bytes, and the server takes ${this.#welcome.inputSize}`);
    }
    return Uint8Array.from(out);
  }

  /**
   * Returns the entities that have a link of a relation to an entity, oldest link first.
   * So sources("ChildOf", id) is an entity's children. Do not change the list.
   */
  sources(relation, id) {
    if (!this.#sources.has(relation)) {
      if (!this.#components.some(({ name }) => name === relation)) throw new TypeError(`the schema has no relation ${relation}`);
      const links = [...this.entities.values()].flatMap((source) => [source[relation] ?? []].flat().map((link) => ({ source, link })));
      const byTarget = new Map();
      for (const { source, link: { Target } } of links.sort((a, b) => a.link.Order - b.link.Order)) {
        if (!byTarget.has(Target)) byTarget.set(Target, []);
        byTarget.get(Target).push(source);
      }
      this.#sources.set(relation, byTarget);
    }
    return this.#sources.get(relation).get(id) ?? [];
  }

  /**
   * Returns what to draw: a View that interpolates other entities and, if it is given the two functions, predicts this client's own.
   *
   * @param {function} [options.input] Returns the value of the schema's input with EachTick. It is called for each tick.
   * @param {function} [options.step] Gets (own, input, { tick, time, delta, replaying, spawn }), and must do to own, a Map of this client's
   *   entities, what the server's systems do in that tick. input is undefined in a tick that has none.
   */
  view({ input, step } = {}) {
    if (this.#view) throw new TypeError("the client has a view already");
    if (!input !== !step) throw new TypeError("prediction needs both input and step");
    this.#prediction = { input, step };
    return (this.#view = new View(this, ...this.#partsOfView(), this.#latest));
  }

  // #partsOfView returns the components and the predictor for the room that the client is in.
  #partsOfView() {
    const { input, step } = this.#prediction, info = this.#welcome.prediction, entry = this.#inputs.find(({ name }) => name === info?.input);
    if (step && !entry) throw new TypeError("the server's schema has no input with EachTick");
    const send = (tick, seen, corrected, value) => {
      const out = [0, 2];
      for (const n of [tick, Math.round(seen * 1e9), Number(corrected)]) putUint(out, n);
      const message = this.#encode(out, entry, value);
      if (this.#online) this.#socket.send(message);
    };
    const decoded = (value) => { // so that the step gets what the server's systems do
      const out = [];
      encode(out, entry.type, value, entry.name);
      return new Reader(Uint8Array.from(out).buffer).value(entry.type);
    };
    const marks = new Map(Object.entries(info?.interpolated ?? {}));
    const components = this.#components.map(({ name, type }) => ({
      name, type, predicted: info?.predicted?.includes(name), blender: marks.has(name) && new Blender(type, marks.get(name)),
    }));
    const predictor = step && new Predictor(this, components, { step, send, input: () => decoded(input()) }, info.tick / 1e9, this.#roundTrip / 1000);
    return [components, predictor];
  }

  /** Leaves the server. */
  close() {
    this.#finish(QUIT, "the client left");
  }

  #open() {
    const socket = (this.#socket = new WebSocket(this.#url));
    socket.binaryType = "arraybuffer";
    const pieces = new Pieces();
    let applied = 0, longReason;
    this.#watch();
    let greetedAt;
    socket.onopen = () => (greetedAt = performance.now(), socket.send(JSON.stringify({
      protocol: PROTOCOL, fingerprint: this.fingerprint, credentials: this.#ticket ? undefined : this.#options.credentials, token: this.token,
      features: FEATURES, holder: this.#holder, attempt: this.#holder && ++this.#attempt, ticket: this.#ticket, arriving: this.#arriving || undefined,
    })));
    socket.onclose = ({ code, reason }) => {
      if (code >= MALFORMED || (code === STOPPED && reason === STOPPED_REASON)) this.#finish(code, longReason ?? reason);
      else this.#lose();
    };
    socket.onerror = () => this.#lose();
    socket.onmessage = ({ data }) => {
      let update, move;
      try {
        const bytes = typeof data === "string" ? undefined : new Uint8Array(data);
        if (!bytes) this.#roundTrip ??= performance.now() - greetedAt;
        if (!bytes) this.#greet(JSON.parse(data));
        else if (bytes[0] === REASON) longReason = utf8.decoder.decode(bytes.subarray(1));
        else if (bytes[0] === MOVE) move = this.#readMove(bytes);
        else if (bytes[0] === LAST_PIECE) update = this.#apply(new Reader(pieces.add(bytes).join()));
        else if (bytes.length && bytes[0] !== PIECE) update = this.#apply(new Reader(data));
        else { // a heartbeat or a piece
          if (bytes.length) pieces.add(bytes);
          socket.send(new Uint8Array(0));
        }
      } catch (error) {
        return this.#finish(MALFORMED, `malformed message: ${error.message}`);
      }
      if (move) return this.#move(move);
      this.#watch();
      if (!update) return;
      if (++applied % ACK_EVERY === 0) socket.send(Uint8Array.of(0));
      this.#announce(update);
    };
  }

  #greet(welcome) {
    if (!welcome.client) return; // a refusal follows
    [this.#welcome, this.#holder, this.#arriving, this.#redirects] = [welcome, welcome.holder, false, 0];
    if (welcome.address) this.#url = this.#resolve(welcome.address);
    ({ client: this.id, token: this.token, fingerprint: this.fingerprint } = welcome);
    this.#components = welcome.schema.filter(({ role }) => role !== "input").map(({ name, type }) => {
      type = withSteps(type, [...(new Map(Object.entries(welcome.precisions ?? {})).get(name) ?? [])]);
      return { name, type, fields: fieldsOf(type) };
    });
    this.#deltas = welcome.features?.includes("deltas") ?? false;
    this.#inputs = welcome.schema.filter(({ role }) => role === "input");
    [this.#events, this.#requests] = ["event", "request"].map((wanted) => (welcome.messages ?? []).filter(({ role }) => role === wanted));
  }

  #resolve(address) {
    const url = new URL(address, this.#url);
    url.protocol = url.protocol.replace("http", "ws");
    url.hash = "";
    if (url.protocol !== "wss:" && url.protocol !== this.#url.protocol) throw new TypeError("the address lacks TLS");
    return url;
  }

  #readMove(bytes) {
    const { address, ticket, calls = 0 } = JSON.parse(utf8.decoder.decode(bytes.subarray(1)));
    return { url: this.#resolve(address), ticket, calls };
  }

  // #move leaves the room for another. Ids and the numbers of calls and messages start again there.
  #move({ url, ticket, calls }) {
    if (++this.#redirects > MAX_REDIRECTS) return this.#finish(LIMIT, `over a limit: more than ${MAX_REDIRECTS} redirects`);
    this.#hangUp(LOST);
    const random = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
    [this.#url, this.#ticket, this.#arriving, this.#attempt] = [url, ticket, Boolean(ticket), 0];
    [this.token, this.#holder] = ticket ? [random(), 1] : [];
    [this.#giveUpAt, this.#pause] = [performance.now() + TICKET_LIFE, 10];
    this.#open();
    if (this.#joining || this.#moving) return;
    for (const [number, { reject }] of this.#calls) {
      reject(Object.assign(new Error("moved to another room"), { code: MOVED, notRun: Boolean(ticket) && number > calls }));
    }
    const destroyed = [...this.entities.values()], { tick, time } = this.#latest;
    for (const map of [this.#calls, this.entities, this.#sources]) map.clear();
    [this.#moving, this.#called, this.#received] = [true, 0, 0];
    const announce = () => this.#options.onUpdate?.({ tick, time, full: false, input: 0, spawned: [], changed: [], destroyed });
    if (this.#early) queueMicrotask(announce);
    else announce();
  }

  #announce({ events, ...update }) {
    const wasOnline = this.#online, moved = this.#moving;
    [this.#online, this.#moving] = [true, false];
    if (!wasOnline) for (const { message } of this.#calls.values()) this.#socket.send(message);
    const handlers = [() => this.#options.onUpdate?.(update), ...events.map((event) => () => this.#options.onEvent?.(event))];
    if (this.#joining) {
      this.#joining.resolve(this); // whoever awaits it runs first, so that the handler can use the client
      this.#joining = undefined;
      this.#early = true;
      queueMicrotask(() => (this.#early = false));
    }
    if (this.#early) return queueMicrotask(() => callAll(handlers)); // node delivers several messages in one task
    if (moved) return callAll([() => this.#options.onMove?.({ url: this.url }), ...handlers]);
    callAll(wasOnline ? handlers : [() => this.#options.onReconnect?.(), ...handlers]);
  }

  #watch() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lose(), this.#welcome?.timeout ?? 15000);
  }

  #hangUp(code) {
    clearTimeout(this.#timer);
    const socket = this.#socket;
    socket.onopen = socket.onmessage = socket.onclose = socket.onerror = null;
    socket.close(code);
    this.#online = false;
  }

  #lose() {
    if (this.#joining) return this.#finish(LOST, "the server cannot be reached");
    const wasOnline = this.#online;
    if (wasOnline) [this.#giveUpAt, this.#pause] = [performance.now() + this.#welcome.reconnect, 10];
    if (performance.now() >= this.#giveUpAt) return this.#finish(EXPIRED, "the session has expired");
    this.#hangUp(LOST);
    this.#pause = Math.min(2 * this.#pause, 2000);
    this.#timer = setTimeout(() => this.#open(), Math.random() * this.#pause);
    if (wasOnline) this.#options.onDrop?.();
  }

  #finish(code, reason) {
    if (this.#over) return;
    this.#over = Object.assign(new Error(reason), { code });
    for (const { reject } of this.#calls.values()) reject(this.#over);
    this.#calls.clear();
    this.#hangUp(code === QUIT ? QUIT : LOST);
    if (this.#joining) this.#joining.reject(this.#over);
    else this.#options.onClose?.({ code, reason });
  }

  #apply(reader) {
    const full = reader.byte() === 1, tick = reader.uint(), time = Number(reader.uint()) / 1e9;
    const stamps = this.#welcome.prediction?.input, input = stamps ? reader.uint() : 0;
    const latest = stamps && reader.uint(), feedback = latest && { tick: latest, cameAt: reader.uint() };
    const gone = new Set(full ? this.entities.keys() : []), spawned = new Set(), changed = [];
    this.#sources.clear();
    for (const id of reader.ids()) gone.add(id);
    for (const id of reader.ids()) {
      const entity = { id, kind: reader.byte() };
      if (gone.delete(id)) continue;
      this.entities.set(id, entity);
      spawned.add(entity);
    }
    const destroyed = [...gone].map((id) => this.entities.get(id));
    for (const id of gone) this.entities.delete(id);

    for (const id of reader.ids()) {
      const entity = this.entities.get(id);
      const before = full ? { ...entity } : undefined; // a reconnection repeats what has not changed
      if (full) for (const { name } of this.#components) delete entity[name];
      if (full || !this.#baselines.has(entity)) this.#baselines.set(entity, []);
      const baselines = this.#baselines.get(entity);
      for (const [number, operation] of reader.heads(this.#deltas)) {
        const { name, type, fields } = this.#components[number];
        if (operation === REMOVE) {
          delete entity[name];
          delete baselines[number];
          continue;
        }
        baselines[number] = reader.fields(fields, operation, baselines[number]);
        const value = assemble(type, baselines[number].values.values());
        if (stamps && name === "Owner") unmarkHeir(entity, value);
        entity[name] = full && same(before[name], value) ? before[name] : value;
      }
      if (spawned.has(entity)) continue;
      if (!full || this.#components.some(({ name }) => !Object.is(before[name], entity[name]))) changed.push(entity);
    }
    this.#latest = { tick, time, full, feedback };
    if (this.#moving) this.#view?.restart(...this.#partsOfView(), this.#latest);
    else this.#view?.arrive(this.#latest);
    return { tick, time, full, input, spawned: [...spawned], changed, destroyed, events: this.#readMessages(reader) };
  }

  // #readMessages settles the calls that are answered at the end of an update, and returns its events.
  #readMessages(reader) {
    const events = [];
    for (let number = reader.done ? 0 : reader.uint(); !reader.done; number++) {
      const message = reader.part();
      if (number <= this.#received) continue; // it is repeated after a reconnection
      this.#received = number;
      if (message.done) continue; // an event for viewers, which is not repeated
      const kind = message.uint();
      if (kind >= EVENT) {
        const { name, type } = this.#events[kind - EVENT];
        events.push({ name, value: message.value(type) });
        continue;
      }
      const call = message.uint(), { type, resolve, reject } = this.#calls.get(call);
      if (kind === REPLY) resolve(message.value(type));
      if (kind === REFUSAL) {
        const refusal = message.value("string");
        reject(Object.assign(new Error(message.value("string")), { refusal }));
      }
      this.#calls.delete(call);
    }
    return events;
  }
}

// The entities whose Owner is inherited. They are not predicted, because the server's systems do not find them among a client's own.
const heirs = new WeakSet(), HEIR_BIT = 2n ** 53n;
const isPredicted = (entity) => entity?.Owner && !heirs.has(entity);

function unmarkHeir(entity, owner) {
  if (owner.Client < HEIR_BIT) return void heirs.delete(entity);
  heirs.add(entity);
  owner.Client = Number(owner.Client - HEIR_BIT);
}

// What follows does as the Go client's interpolate.go and predict.go, which explain it. Times are in seconds.
const JITTER_WINDOW = 5, LONGEST_GAP = 1, SMOOTHING_TIME = 0.15, MAX_LEAD = 128;
const clock = () => performance.now() / 1000;

class View {
  /** The server's time that the last frame showed of other entities. */
  time;
  #client; #components; #predictor; #snapshots = []; #gaps = new Peak(); #drawnAt = clock();

  constructor(client, components, predictor, update) {
    this.#client = client;
    this.restart(components, predictor, update);
  }

  restart(components, predictor, update) {
    if (predictor) predictor.corrections = this.corrections;
    [this.#predictor, this.#components, this.#snapshots] = [predictor, components.filter(({ blender }) => blender), []];
    this.arrive(update);
  }

  /** Counts the updates that have shown the prediction to be wrong. */
  get corrections() {
    return this.#predictor?.corrections ?? 0;
  }

  /** Runs the ticks that are due, and returns the entities as they are to be drawn now, by id. Call it for each frame. */
  frame() {
    const now = clock(), delta = now - this.#drawnAt, snapshots = this.#snapshots;
    this.#drawnAt = now;
    this.#predictor?.catchUp(now, this.time);
    const behind = now - (this.#gaps.max ?? -Infinity) - (this.time + delta);
    this.time += delta + (Math.abs(behind) > LONGEST_GAP ? behind : Math.min(Math.max(behind, -delta / 4), delta / 10));
    this.time = Math.min(this.time, snapshots.at(-1).time);
    while (snapshots[1]?.time <= this.time) snapshots.shift();

    const [from, to = from] = snapshots, share = to === from ? 0 : Math.max(0, (this.time - from.time) / (to.time - from.time));
    const shown = new Map();
    for (const [id, latest] of this.#client.entities) {
      const entity = { ...latest };
      for (const { name, blender } of this.#components) {
        if (!(name in entity)) continue;
        const a = from.entities.get(id)?.[name], b = to.entities.get(id)?.[name];
        if (a !== undefined && b !== undefined) entity[name] = a === b ? a : blender.add(a, blender.difference(a, b), share);
        else entity[name] = snapshots.find(({ entities }) => name in (entities.get(id) ?? {})).entities.get(id)[name];
      }
      shown.set(id, entity);
    }
    this.#predictor?.show(shown, now);
    return shown;
  }

  arrive(update) {
    const { time, full } = update, last = this.#snapshots.at(-1), now = clock();
    if (!last || time < last.time) [this.#snapshots, this.#gaps, this.time] = [[], new Peak(), time];
    else if (!full) {
      const gap = now - Math.max(last.time, time - LONGEST_GAP);
      if (gap < this.#gaps.max - LONGEST_GAP / 2) this.#gaps = new Peak();
      this.#gaps.add(now, gap);
    }
    const entities = new Map([...this.#client.entities].map(([id, entity]) => [id, { ...entity }]));
    this.#snapshots.push({ time, entities });
    while (this.#snapshots[0].time < time - JITTER_WINDOW) this.#snapshots.shift(); // a hidden page draws no frames
    this.#predictor?.arrive(update, now);
  }
}

class Predictor {
  corrections = 0;
  #client; #components; #predicted; #hooks; #delta; #roundTrip;
  #own = new Map(); #past = new Map(); // the entities now; and by tick, its input and the entities after it
  #tick = 0; #confirmed = 0; #update; #lead; #outliers = 0; #origin; // the server's time at tick 0
  #steps; #skippedAt = -Infinity; #lastInput; #unreported = false;
  #errors = new Map(); #correctedAt = -Infinity; // by id and component, how far what was shown is from the prediction

  constructor(client, components, hooks, delta, roundTrip) {
    [this.#client, this.#components, this.#hooks, this.#delta, this.#roundTrip] = [client, components, hooks, delta, roundTrip];
    this.#predicted = components.filter(({ predicted }) => predicted);
    this.#steps = Math.floor(clock() / delta);
  }

  arrive(update, now) {
    const STALL = 12, PATIENCE = 4, sentAt = this.#past.get(update.feedback?.tick)?.sentAt;
    this.#update = { ...update, step: Math.floor(now / this.#delta) };
    if (sentAt === undefined) return;
    const lead = update.feedback.cameAt - sentAt;
    if (lead > this.#lead.max + STALL && ++this.#outliers <= PATIENCE) return;
    this.#lead.add(now, lead);
    this.#outliers = 0;
  }

  catchUp(now, seen) {
    const MOST = 8, due = Math.floor(now / this.#delta); // after a longer pause, the ticks between have no input
    if (this.#update) this.#reconcile(this.#update, now);
    this.#update = undefined;
    for (this.#steps = Math.max(this.#steps, due - MOST); this.#steps < due; ) this.#advance(++this.#steps, seen);
  }

  #advance(step, seen) {
    const MARGIN = 2, SLACK = 2, FAR = 30, input = this.#hooks.input(), steady = same(input, this.#lastInput);
    let behind = step + this.#lead.max + MARGIN - (this.#tick + 1), count = 1;
    this.#lastInput = input;
    if (behind > SLACK) {
      for (; behind > SLACK && this.#tick + 1 < this.#confirmed + MAX_LEAD; behind--) this.#run({});
      count += Math.min(behind, SLACK);
    } else if (behind > 0 && steady) count++;
    else if (behind < -FAR || (behind < -SLACK && steady && step - this.#skippedAt >= FAR)) [count, this.#skippedAt] = [0, step];
    for (; count > 0 && this.#tick < this.#confirmed + MAX_LEAD; count--) {
      this.#hooks.send(this.#tick + 1, seen, this.#unreported, input);
      this.#unreported = false;
      this.#run({ input, sentAt: step }); // a slow frame sends it later than that, which the lead then allows for
    }
  }

  // A predicted spawn has a negative id, which is the same in a replay.
  #run(record, replaying = false) {
    const tick = ++this.#tick, own = this.#own;
    let spawned = 0;
    const spawn = (components) => {
      const entity = { kind: 1, ...components, id: -(tick * 1024 + spawned++), Owner: { Client: this.#client.id } };
      return own.set(entity.id, entity), entity;
    };
    this.#hooks.step(own, record.input, { tick, time: this.#origin + tick * this.#delta, delta: this.#delta, replaying, spawn });
    this.#past.set(tick, { ...record, own: structuredClone(own) });
  }

  #reconcile({ tick, time, step }, now) {
    const CAUTION = 4, then = tick > this.#confirmed && this.#past.get(tick)?.own, stalled = this.#tick >= this.#confirmed + MAX_LEAD;
    const sent = [...this.#client.entities.values()].filter(isPredicted), present = this.#tick, before = this.#own;
    [this.#confirmed, this.#origin] = [tick, time - tick * this.#delta];
    if (!then || stalled) {
      [this.#tick, this.#past, this.#lead, this.#errors] = [tick, new Map(), new Peak(), new Map()];
      this.#lead.add(now, tick - step + Math.ceil(this.#roundTrip / this.#delta) + CAUTION);
      this.#own = new Map(sent.map((entity) => [entity.id, this.#merge(before.get(entity.id), entity)]));
      return;
    }
    for (const old of this.#past.keys()) if (old <= tick - MAX_LEAD) this.#past.delete(old);

    const spawns = new Set([...then.values()].filter(({ id }) => id < 0));
    const pairs = sent.map((theirs) => ({ theirs, ours: then.get(theirs.id) ?? this.#match(spawns, theirs) }));
    const wrong = spawns.size > 0 || pairs.some(({ ours, theirs }) => ours && !this.#agrees(ours, theirs));
    if (wrong) [this.corrections, this.#unreported] = [this.corrections + 1, true];
    if (!wrong && then.size === sent.length && sent.every(({ id }) => then.has(id))) {
      for (const theirs of sent) if (before.has(theirs.id)) before.set(theirs.id, this.#merge(before.get(theirs.id), theirs, true));
      return;
    }
    [this.#tick, this.#own] = [tick, new Map(pairs.map(({ ours, theirs }) => [theirs.id, this.#merge(ours, theirs)]))];
    while (this.#tick < present) this.#run(this.#past.get(this.#tick + 1), true);
    this.#smooth(before, new Map(pairs.map(({ ours, theirs }) => [theirs.id, ours?.id])), now);
  }

  #match(spawns, theirs) {
    const alike = [...spawns].filter((ours) => this.#predicted.every(({ name }) => name in ours === name in theirs));
    const found = alike.find((ours) => this.#agrees(ours, theirs)) ?? alike[0];
    return spawns.delete(found), found;
  }

  #agrees(ours, theirs) {
    return this.#predicted.every(({ name, type }) => name in ours === name in theirs && (!(name in ours) || near(type, ours[name], theirs[name], 1)));
  }

  // #merge returns the server's entity, with the properties that only the step knows. Predicted values that round to the server's stay.
  #merge(ours = {}, theirs, keepPredicted = false) {
    const entity = { ...ours, id: theirs.id, kind: theirs.kind };
    for (const { name, type, predicted } of this.#components) {
      if (predicted && (keepPredicted || (name in ours && name in theirs && near(type, ours[name], theirs[name], 0.5)))) continue;
      if (name in theirs) entity[name] = theirs[name];
      else delete entity[name];
    }
    return structuredClone(entity);
  }

  #smooth(before, oldIds, now) {
    const errors = new Map();
    for (const [id, entity] of this.#own) {
      const old = before.get(oldIds.get(id) ?? id), shown = old && this.#shown(old, now);
      if (!old) continue;
      const smoothed = this.#predicted.filter(({ name, blender }) => blender && name in entity && name in shown);
      errors.set(id, new Map(smoothed.map(({ name, blender }) => [name, blender.difference(entity[name], shown[name])])));
    }
    [this.#errors, this.#correctedAt] = [errors, now];
  }

  #shown(own, now) {
    const entity = structuredClone(own), left = 1 - (now - this.#correctedAt) / SMOOTHING_TIME;
    for (const { name, blender } of left > 0 ? this.#predicted : []) {
      if (blender && name in entity) entity[name] = blender.add(entity[name], this.#errors.get(own.id)?.get(name), left);
    }
    return entity;
  }

  show(shown, now) {
    for (const [id, entity] of shown) {
      if (!isPredicted(this.#client.entities.get(id))) continue;
      const own = this.#own.has(id) ? this.#shown(this.#own.get(id), now) : {};
      for (const { name } of this.#predicted) {
        if (name in own) entity[name] = own[name];
        else delete entity[name];
      }
    }
    for (const [id, own] of this.#own) if (id < 0) shown.set(id, this.#shown(own, now));
  }
}

// near compares a predicted value with the server's. A rounded float may be so many steps out.
function near(type, ours, theirs, steps) {
  switch (typeof type === "string" ? type : type[0]) {
    case "steps": return Math.abs(ours - theirs) <= steps * type[2] || Object.is(ours, theirs);
    case "f32": return Math.fround(ours) === theirs || Object.is(ours, theirs);
    case "struct": return type.slice(1).every(([name, field]) => near(field, ours?.[name], theirs[name], steps));
    case "array": case "list": return ours?.length === theirs.length && theirs.every((item, i) => near(type[1], ours[i], item, steps));
    default: return ours === theirs || same(ours, theirs);
  }
}

// A Blender works on the floats of a component that are reached through structs and arrays alone.
class Blender {
  #jump; #leaves = [];

  constructor(type, { jump, angles = [] }) {
    this.#jump = jump || Infinity;
    const visit = (type, path) => {
      if (type === "f32" || type === "f64" || type[0] === "steps") {
        this.#leaves.push({ path: [0, ...path], angle: angles.includes(path.filter((step) => typeof step === "string").join(".")) });
      }
      if (type[0] === "struct") for (const [name, field] of type.slice(1)) visit(field, [...path, name]);
      if (type[0] === "array") for (let i = 0; i < type[2]; i++) visit(type[1], [...path, i]);
    };
    visit(type, []);
  }

  // difference returns a number for each float, or undefined for a teleport.
  difference(from, to) {
    const at = (value, path) => path.reduce((part, step) => part[step], [value]), TURN = 2 * Math.PI;
    const all = this.#leaves.map(({ path, angle }) => {
      const d = at(to, path) - at(from, path);
      return angle ? d - TURN * Math.round(d / TURN) : Math.abs(d) <= this.#jump ? d : NaN;
    });
    return all.every(Number.isFinite) ? all : undefined;
  }

  add(value, difference, share) {
    if (!difference) return value;
    const holder = [structuredClone(value)];
    this.#leaves.forEach(({ path }, i) => (path.slice(0, -1).reduce((part, step) => part[step], holder)[path.at(-1)] += difference[i] * share));
    return holder[0];
  }
}

// A Peak is the largest sample of the last few seconds, or else the latest one.
class Peak {
  #samples = [];

  get max() {
    return this.#samples[0]?.value;
  }

  add(at, value) {
    this.#samples = [...this.#samples.filter((sample) => sample.value > value && sample.at >= at - JITTER_WINDOW), { at, value }];
  }
}

// callAll goes on if a handler throws, since nothing repeats what the others are to be told. It then throws the first error.
function callAll(handlers) {
  const errors = [];
  for (const handler of handlers) {
    try {
      handler();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length) throw errors[0];
}

// Pieces collects an update that comes as several messages.
class Pieces {
  #pieces = []; #size = 0;

  add(message) {
    if ((this.#size += message.length - 1) > MAX_UPDATE) throw new RangeError("an update is too large");
    this.#pieces.push(message.subarray(1));
    return this;
  }

  join() {
    const whole = new Uint8Array(this.#size);
    this.#pieces.reduce((at, piece) => (whole.set(piece, at), at + piece.length), 0);
    [this.#pieces, this.#size] = [[], 0];
    return whole.buffer;
  }
}

// withSteps turns each float that has a precision into ["steps", type, step]. It takes the steps from a list.
function withSteps(type, steps) {
  if (type === "f32" || type === "f64") {
    const step = steps.shift();
    return step ? ["steps", type, step] : type;
  }
  if (!Array.isArray(type)) return type;
  const [kind, ...parts] = type;
  return [kind, ...parts.map((part) => (kind === "struct" ? [part[0], withSteps(part[1], steps)] : withSteps(part, steps)))];
}

function fromSteps(n, [, float, step]) {
  const value = step < 1 ? n / (1 / step) : n * step;
  return float === "f32" ? Math.fround(value) : value;
}

const isShortArray = (type) => type[0] === "array" && type[2] <= MAX_SPLIT_ARRAY;

// fieldsOf lists the types of the parts that an update can change separately.
function fieldsOf(type) {
  if (type[0] === "struct") return type.slice(1).flatMap(([, field]) => fieldsOf(field));
  return isShortArray(type) ? Array.from({ length: type[2] }).flatMap(() => fieldsOf(type[1])) : [type];
}

// assemble makes a new value from an iterator over its fields.
function assemble(type, fields) {
  if (isShortArray(type)) return Array.from({ length: type[2] }, () => assemble(type[1], fields));
  if (type[0] !== "struct") return fields.next().value;
  const struct = {};
  for (let i = 1; i < type.length; i++) struct[type[i][0]] = assemble(type[i][1], fields);
  return struct;
}

const unzigzag = (n) => (n % 2 ? -(n + 1) / 2 : n / 2);

// same compares two decoded values of one type. The server sorts a map's entries.
function same(a, b) {
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return Object.is(a, b);
  const items = (value) => (value instanceof Map ? [...value] : Object.values(value));
  const [these, those] = [items(a), items(b)];
  return these.length === those.length && these.every((item, i) => same(item, those[i]));
}

const utf8 = { decoder: new TextDecoder("utf-8", { ignoreBOM: true }), encoder: new TextEncoder() };

// An integer is a number if one can hold it exactly, and otherwise a BigInt.
const narrow = (big) => (Number.isSafeInteger(Number(big)) ? Number(big) : big);

class Reader {
  #view; #at = 0;

  constructor(buffer) {
    this.#view = new DataView(buffer);
  }

  get done() {
    return this.#at >= this.#view.byteLength;
  }

  // part reads a length, and returns a reader of so many bytes.
  part() {
    return new Reader(this.#bytes().slice().buffer);
  }

  #skip(size) {
    return (this.#at += size) - size;
  }

  byte() {
    return this.#view.getUint8(this.#at++);
  }

  uint() {
    let n = 0;
    for (let scale = 1; scale < 2 ** 49; scale *= 128) {
      const byte = this.byte();
      n += (byte & 127) * scale;
      if (byte < 128) return n;
    }
    let big = BigInt(n);
    for (let shift = 49n; shift < 64n; shift += 7n) {
      const byte = this.byte();
      big |= BigInt(byte & 127) << shift;
      if (byte < 128) return narrow(big);
    }
    throw new RangeError("an integer is too long");
  }

  *ids() {
    for (let id = 0, gap; (gap = this.uint()); ) yield (id += gap);
  }

  // heads yields the number and the operation of each component in one entity's news.
  *heads(deltas) {
    if (!deltas) for (let head; (head = this.uint()); ) yield [(head - 1) >> 1, head & 1];
    else for (let head = 0; !(head & 1); ) yield [(head = this.uint()) >> 3, (head >> 1) & 3];
  }

  // fields returns a component's values, and the number of steps in those with a precision. A patch changes the baseline.
  fields(types, operation, baseline) {
    if (operation !== SET && !baseline) throw new TypeError("it changes a component that was not sent");
    const { values, steps } = operation === SET ? { values: [], steps: [] } : baseline;
    const mask = operation === PATCH && Array.from({ length: Math.ceil(types.length / 8) }, () => this.byte());
    types.forEach((type, i) => {
      if (mask && !((mask[i >> 3] >> (i & 7)) & 1)) return;
      if (type[0] !== "steps") return void (values[i] = this.value(type));
      const n = this.uint();
      steps[i] = n && (steps[i] ?? 0) + unzigzag(n - 1);
      values[i] = n ? fromSteps(steps[i], type) : this.value(type[1]);
    });
    return { values, steps };
  }

  #count() {
    const n = this.uint();
    if (n > this.#view.byteLength - this.#at) throw new RangeError("a count exceeds what follows");
    return n;
  }

  #bytes() {
    const n = this.#count();
    return new Uint8Array(this.#view.buffer, this.#skip(n), n);
  }

  value(type) {
    switch (typeof type === "string" ? type : type[0]) {
      case "bool": return this.byte() === 1;
      case "f32": return this.#view.getFloat32(this.#skip(4), true);
      case "f64": return this.#view.getFloat64(this.#skip(8), true);
      case "key": case "u8": case "u16": case "u32": case "u64": return this.uint();
      case "i8": case "i16": case "i32": case "i64": {
        const n = this.uint();
        if (typeof n === "bigint") return narrow((n >> 1n) ^ -(n & 1n));
        return unzigzag(n);
      }
      case "steps": {
        const n = this.uint();
        return n ? fromSteps(unzigzag(n - 1), type) : this.value(type[1]);
      }
      case "string": return utf8.decoder.decode(this.#bytes());
      case "bytes": return this.#bytes().slice();
      case "optional": return this.byte() ? this.value(type[1]) : null;
      case "array": return Array.from({ length: type[2] }, () => this.value(type[1]));
      case "list": return Array.from({ length: this.#count() }, () => this.value(type[1]));
      case "map": return new Map(Array.from({ length: this.#count() }, () => [this.value(type[1]), this.value(type[2])]));
      case "struct": {
        const struct = {};
        for (let i = 1; i < type.length; i++) struct[type[i][0]] = this.value(type[i][1]);
        return struct;
      }
      default: throw new TypeError(`unknown type ${type}`);
    }
  }
}

function putUint(out, n) {
  for (n = BigInt(n); n >= 128n; n >>= 7n) out.push(Number(n & 127n) | 128);
  out.push(Number(n));
}

function encode(out, type, value, path) {
  const kind = typeof type === "string" ? type : type[0];
  const need = (holds) => {
    if (!holds) throw new TypeError(`${path} is not a valid ${kind}`);
  };
  const putBytes = (bytes) => bytes.forEach((byte) => out.push(byte));
  switch (kind) {
    case "bool":
      need(typeof (value ?? false) === "boolean");
      return out.push(value ? 1 : 0);
    case "f32": case "f64": {
      need(Number.isFinite((value ??= 0)) && (kind === "f64" || Number.isFinite(Math.fround(value))));
      const view = new DataView(new ArrayBuffer(kind.slice(1) / 8));
      view[`setFloat${kind.slice(1)}`](0, value, true);
      return putBytes(new Uint8Array(view.buffer));
    }
    case "string": case "bytes":
      if (kind === "string") need(typeof (value ??= "") === "string");
      else need((value ??= new Uint8Array(0)) instanceof Uint8Array);
      if (kind === "string") value = utf8.encoder.encode(value);
      putUint(out, value.length);
      return putBytes(value);
    case "optional":
      out.push(value == null ? 0 : 1);
      return value == null || encode(out, type[1], value, path);
    case "array": case "list":
      need(Array.isArray((value ??= Array(type[2] ?? 0))) && value.length === (type[2] ?? value.length));
      if (kind === "list") putUint(out, value.length);
      for (let i = 0; i < value.length; i++) encode(out, type[1], value[i], `${path}[${i}]`);
      return;
    case "map":
      need((value ??= new Map()) instanceof Map);
      putUint(out, value.size);
      for (const [key, item] of value) {
        encode(out, type[1], key, `a key of ${path}`);
        encode(out, type[2], item, `${path}[${key}]`);
      }
      return;
    case "struct": {
      need(typeof (value ??= {}) === "object");
      const fields = new Map(type.slice(1));
      const stray = Object.keys(value).find((name) => !fields.has(name));
      if (stray !== undefined) throw new TypeError(`${path} has no field ${stray}`);
      return fields.forEach((field, name) => encode(out, field, value[name], `${path}.${name}`));
    }
    default: { // an integer or a key
      need(Number.isInteger((value ??= 0)) || typeof value === "bigint");
      const n = BigInt(value), signed = kind[0] === "i", bits = kind === "key" ? 64 : Number(kind.slice(1));
      need(n === (signed ? BigInt.asIntN(bits, n) : BigInt.asUintN(bits, n)));
      return putUint(out, signed ? (n << 1n) ^ (n >> 63n) : n);
    }
  }
}
