// The JavaScript client of Shoal's replication protocol, version 1.
//
//   import { connect } from "/play";
//   const client = await connect({ onUpdate: () => draw(client.entities) });
//   client.send("Move", { X: 1 });

const PROTOCOL = 1;
const ACK_EVERY = 8;
const QUIT = 1000, STOPPED = 1001, MALFORMED = 4000, EXPIRED = 4004;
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
  #online = false; #over = false; #timer; #giveUpAt; #pause;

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
    encode(out, this.#inputs[input].type, value, name);
    if (out.length > this.#welcome.inputSize) {
      throw new RangeError(`${name} has ${out.length} bytes, and the server takes ${this.#welcome.inputSize}`);
    }
    if (this.#online) this.#socket.send(Uint8Array.from(out));
    return this.#online;
  }

  /** Leaves the server. */
  close() {
    this.#finish(QUIT, "the client left");
  }

  #open() {
    const socket = (this.#socket = new WebSocket(this.#url));
    socket.binaryType = "arraybuffer";
    let applied = 0;
    this.#watch();
    socket.onopen = () => socket.send(JSON.stringify({
      protocol: PROTOCOL, fingerprint: this.fingerprint, credentials: this.#options.credentials, token: this.token,
    }));
    socket.onclose = ({ code, reason }) => (code === STOPPED || code >= MALFORMED ? this.#finish(code, reason) : this.#lose());
    socket.onerror = () => this.#lose();
    socket.onmessage = ({ data }) => {
      let update;
      try {
        if (typeof data === "string") this.#greet(JSON.parse(data));
        else if (data.byteLength === 0) socket.send(new Uint8Array(0));
        else update = this.#apply(new Reader(data));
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
    this.#components = welcome.schema.filter(({ role }) => role !== "input");
    this.#inputs = welcome.schema.filter(({ role }) => role === "input");
  }

  #announce(update) {
    const wasOnline = this.#online;
    this.#online = true;
    if (this.#joining) {
      this.#joining.resolve(this); // whoever awaits it runs first, so that the handler can use the client
      this.#joining = undefined;
      queueMicrotask(() => this.#options.onUpdate?.(update));
      return;
    }
    if (!wasOnline) this.#options.onReconnect?.();
    this.#options.onUpdate?.(update);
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
    this.#over = true;
    this.#hangUp(code === QUIT ? QUIT : LOST);
    if (this.#joining) this.#joining.reject(Object.assign(new Error(reason), { code }));
    else this.#options.onClose?.({ code, reason });
  }

  #apply(reader) {
    const full = reader.byte() === 1, tick = reader.uint(), time = Number(reader.uint()) / 1e9;
    const gone = new Set(full ? this.entities.keys() : []), spawned = new Set(), changed = [];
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
      if (full) for (const { name } of this.#components) delete entity[name];
      for (let head; (head = reader.uint()); ) {
        const { name, type } = this.#components[(head - 1) >> 1];
        if (head & 1) entity[name] = reader.value(type);
        else delete entity[name];
      }
      if (!spawned.has(entity)) changed.push(entity);
    }
    return { tick, time, full, spawned: [...spawned], changed, destroyed };
  }
}

const utf8 = { decoder: new TextDecoder("utf-8", { ignoreBOM: true }), encoder: new TextEncoder() };

// An integer is a number if one can hold it exactly, and otherwise a BigInt.
const narrow = (big) => (Number.isSafeInteger(Number(big)) ? Number(big) : big);

class Reader {
  #view; #at = 0;

  constructor(buffer) {
    this.#view = new DataView(buffer);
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
        return n % 2 ? -(n + 1) / 2 : n / 2;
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
