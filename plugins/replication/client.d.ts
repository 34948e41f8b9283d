// Declarations for the JavaScript client of Shoal's replication.

/** The number that this client knows an entity by. In a value, 0 stands for no entity, or one that is out of view. */
export type Id = number;

/** An entity has the components that this client may see. Their values are replaced, never changed. */
export type Entity = { readonly id: Id; readonly kind: number } & { readonly [Name in keyof Components]?: Components[Name] };

export type ServerEvent = { [Name in keyof Events]: { name: Name; value: Events[Name] } }[keyof Events];

export interface Update {
  tick: number;
  /** The server's, in seconds. */
  time: number;
  /** This is the first update of a connection. */
  full: boolean;
  /** The tick of the latest stamped input that it includes, or 0. */
  input: number;
  spawned: Entity[];
  changed: Entity[];
  destroyed: Entity[];
}

export interface Options {
  /** The server. The default is where the module came from. */
  url?: string | URL;
  /** For the server's Authenticate hook. */
  credentials?: string;
  /** Of a session to take over. */
  token?: string;
  /** Give it, so that a server with another schema refuses the client. */
  fingerprint?: Fingerprint;
  onUpdate?(update: Update): void;
  onEvent?(event: ServerEvent): void;
  onDrop?(): void;
  onReconnect?(): void;
  /** The client has travelled to another room, whose first onUpdate follows. */
  onMove?(to: { url: string }): void;
  onClose?(end: { code: number; reason: string }): void;
}

/** What a call is rejected with. */
export interface CallError extends Error {
  /** If the server has refused: the text of the error that the schema lists, or "". */
  refusal?: string;
  /** If the session has ended first: the status that it ended with. */
  code?: number;
  /** The client has travelled first, and the call has certainly not run. */
  notRun?: boolean;
}

export interface View {
  /** Runs the ticks that are due, and returns the entities as they are to be drawn now. */
  frame(): Map<Id, Entity>;
  /** The server's time, in seconds, that the last frame showed of other entities. */
  readonly time: number;
  readonly corrections: number;
}

type Mutable<T> = T extends ReadonlyMap<unknown, unknown> | Uint8Array ? T : T extends object ? { -readonly [Key in keyof T]: Mutable<T[Key]> } : T;

/** One of this client's entities, for a step to change. */
export type OwnEntity = Mutable<Entity>;

export interface Tick {
  tick: number;
  /** The server's time at its end, in seconds. */
  time: number;
  /** Its length, in seconds. */
  delta: number;
  /** The tick has run before, so it should make no sound. */
  replaying: boolean;
  spawn(components: Partial<Components>): OwnEntity;
}

export interface Prediction {
  input(): TickInput;
  step(own: Map<Id, OwnEntity>, input: Required<TickInput> | undefined, tick: Tick): void;
}

export interface Client {
  readonly entities: ReadonlyMap<Id, Entity>;
  readonly id: number;
  readonly token: string;
  /** The address of the client's room, which changes when it travels. */
  readonly url: string;
  readonly fingerprint: string;
  /** Returns false if the client is not connected. */
  send<Name extends keyof Inputs>(name: Name, value?: Inputs[Name]): boolean;
  call<Name extends keyof Requests>(name: Name, value?: Requests[Name]): Promise<Replies[Name]>;
  /** Returns the entities that have a link of a relation to an entity, oldest link first. */
  sources(relation: Relation, id: Id): readonly Entity[];
  view(prediction?: Prediction): View;
  close(): void;
}

/** Joins a server, and resolves once the client has the first update. */
export function connect(options?: Options): Promise<Client>;
