// The replicated entities, as a frame to draw.

const fullHealth = 5;
const fullCharge = 100;
const seconds = (nanoseconds) => Number(nanoseconds) / 1e9;

// valueAt reads one of the timeline's curves, of those that the arena uses.
function valueAt({ Base, Terms, Gap, Growth }, time) {
  const since = time - seconds(Base);
  return Terms[0] + Terms[1] * since + Gap * Math.exp(Growth * since);
}

// place returns where a track leads at a time.
export function place({ Base, Terms: [[x, y], [vx, vy]] }, time) {
  const since = time - seconds(Base);
  return { x: x + vx * since, y: y + vy * since, heading: Math.atan2(vy, vx) };
}

const pose = ({ Position: [x, y], Rotation }) => ({ x, y, heading: Rotation });

// frameOf expects no entity to be whole, since the inspector can take any component away. What
// has no place is left out. It returns null while the player's own ship is.
//
// Other ships are as of time. The own ship is predicted, and so is ahead: rocks, which it can hit, and
// its shots are drawn as of its time.
export function frameOf(entities, time, ownTime = time) {
  const all = [...entities.values()];
  const having = (...components) => all.filter((entity) => components.every((component) => component in entity));
  const only = (component) => having(component)[0]?.[component];
  const [own] = having("Owner", "Pilot", "Transform");
  const turrets = having("Turret", "Transform");
  if (!own) return null;
  const { ReadyAt, Wait } = own.Gauge?.Blink ?? {};
  return {
    time,
    rim: only("Arena")?.Rim ?? 0,
    you: own.id,
    points: own.Score?.Points ?? 0,
    blink: Wait ? Math.min(1, 1 - (seconds(ReadyAt) - time) / seconds(Wait)) : 1, // 1 when it is ready
    leaders: (only("Leaders")?.Best ?? []).map(({ Key, Value }) => ({ key: Key, name: Value.Name, points: Value.Points })),
    news: only("News")?.Lines ?? [],
    wisps: (only("Wisps")?.At ?? []).map(([x, y], key) => ({ key, x, y, heading: 0 })),
    bodies: having("Body", "Track").map(({ id, Track, Body }) => ({ key: id, track: Track, r: Math.max(Body.Radius, 0), ...place(Track, ownTime) })),
    shots: having("Shot", "Track").map(({ Track, Shot }) => ({
      ...place(Track, Shot.By === own.id ? ownTime : Math.max(time, seconds(Track.Base))),
      by: { key: Shot.By, name: entities.get(Shot.By)?.Pilot?.Name ?? "" },
    })),
    ships: having("Pilot", "Transform").map((ship) => ({
      key: ship.id,
      ...pose(ship.Transform),
      name: ship.Pilot.Name,
      thrust: ship.Helm?.Thrust ?? false,
      health: Number(ship.Health?.Points ?? 0) / fullHealth,
      shield: ship.Shield ? valueAt(ship.Shield.Charge, time) / fullCharge : 0,
      wreck: ship.Wreck ? Math.max(seconds(ship.Wreck.Until) - time, 0.01) : 0,
      turrets: turrets.filter(({ Turret }) => Turret.Ship === ship.id).map(({ Transform }) => pose(Transform)),
    })),
  };
}
