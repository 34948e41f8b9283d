// The JavaScript client of Shoal's replication protocol, version 1.
//
//   import { connect } from "/play";
//   const client = await connect({ onUpdate: () => draw(client.entities) });
//   client.send("Move", { X: 1 });

const PROTOCOL = 1;
const ACK_EVERY = 8;
const QUIT = 1000, STOPPED = 1001, MALFORMED = 4000, EXPIRED = 4004;
const STOPPED_REASON = "the server has stopped"; // a proxy that restarts sends the same status
const FEATURES = ["pieces", "reasons", "deltas", "messages"];
const REPLY = 0, REFUSAL = 1, EVENT = 2; // the kinds of message at the end of an update
const MAX_CALLS = 64;
const PIECE = 2, LAST_PIECE = 3, REASON = 4; // the first bytes of their messages
const REMOVE = 0, SET = 1, PATCH = 2; // what an update does to a component; 3 is a patch of every field
const MAX_SPLIT_ARRAY = 4;
const MAX_UPDATE = 64 << 20;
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
 * @param {function} [options.onUpdate] Gets { tick, time, full, spawned, changed, destroyed },
 *   with the time in seconds and three lists of entities. The first call comes just
 *   after the promise resolves.
 * @param {function} [options.onEvent] Gets { name, value }, after the onUpdate of the update that it came with.
 * @param {function} [options.onDrop] The connection is lost, and the client is trying again.
 * @param {function} [options.onReconnect] It has succeeded.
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
  #events; #requests; #received = 0; // the number of the last message
  #calls = new Map(); #called = 0; // the unanswered calls by number, and the last number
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
    socket.onopen = () => socket.send(JSON.stringify({
      protocol: PROTOCOL, fingerprint: this.fingerprint, credentials: this.#options.credentials, token: this.token,
      features: FEATURES, holder: this.#welcome?.holder, attempt: this.#welcome && ++this.#attempt,
    }));
    socket.onclose = ({ code, reason }) => {
      if (code >= MALFORMED || (code === STOPPED && reason === STOPPED_REASON)) this.#finish(code, longReason ?? reason);
      else this.#lose();
    };
    socket.onerror = () => this.#lose();
    socket.onmessage = ({ data }) => {
      let update;
      try {
        const bytes = typeof data === "string" ? undefined : new Uint8Array(data);
        if (!bytes) this.#greet(JSON.parse(data));
        else if (bytes[0] === REASON) longReason = utf8.decoder.decode(bytes.subarray(1));
        else if (bytes[0] === LAST_PIECE) update = this.#apply(new Reader(pieces.add(bytes).join()));
        else if (bytes.length && bytes[0] !== PIECE) update = this.#apply(new Reader(data));
        else { // a heartbeat or a piece
          if (bytes.length) pieces.add(bytes);
          socket.send(new Uint8Array(0));
        }
      } catch (error) {
        return this.#finish(MALFORMED, `malformed message: ${error.message}`);
      }
      this.#watch();
      if (!update) return;
      if (++applied % ACK_EVERY === 0) socket.send(Uint8Array.of(0));
      this.#announce(update);
    };
  }

  #greet(welcome) {
    if (!welcome.client) return; // a refusal follows
    this.#welcome = welcome;
    ({ client: this.id, token: this.token, fingerprint: this.fingerprint } = welcome);
    this.#components = welcome.schema.filter(({ role }) => role !== "input").map(({ name, type }) => {
      type = withSteps(type, [...(new Map(Object.entries(welcome.precisions ?? {})).get(name) ?? [])]);
      return { name, type, fields: fieldsOf(type) };
    });
    this.#deltas = welcome.features?.includes("deltas") ?? false;
    this.#inputs = welcome.schema.filter(({ role }) => role === "input");
    [this.#events, this.#requests] = ["event", "request"].map((wanted) => (welcome.messages ?? []).filter(({ role }) => role === wanted));
  }

  #announce({ events, ...update }) {
    const wasOnline = this.#online;
    this.#online = true;
    if (!wasOnline) for (const { message } of this.#calls.values()) this.#socket.send(message);
    const handlers = [() => this.#options.onUpdate?.(update), ...events.map((event) => () => this.#options.onEvent?.(event))];
    if (this.#joining) {
      this.#joining.resolve(this); // whoever awaits it runs first, so that the handler can use the client
      this.#joining = undefined;
      this.#early = true;
      queueMicrotask(() => (this.#early = false));
    }
    if (this.#early) return queueMicrotask(() => callAll(handlers)); // node delivers several messages in one task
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
        entity[name] = full && same(before[name], value) ? before[name] : value;
      }
      if (spawned.has(entity)) continue;
      if (!full || this.#components.some(({ name }) => !Object.is(before[name], entity[name]))) changed.push(entity);
    }
    return { tick, time, full, spawned: [...spawned], changed, destroyed, events: this.#readMessages(reader) };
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
