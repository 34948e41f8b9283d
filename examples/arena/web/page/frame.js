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

export function frameOf(entities, time) {
  const all = [...entities.values()];
  const having = (component) => all.filter((entity) => component in entity);
  const [board] = having("Arena");
  const [own] = having("Owner");
  const turrets = having("Turret");
  if (!own) return null;
  const { ReadyAt, Wait } = own.Gauge.Blink;
  return {
    time,
    rim: board.Arena.Rim,
    you: own.id,
    points: own.Score.Points,
    blink: Math.min(1, 1 - (seconds(ReadyAt) - time) / seconds(Wait)), // 1 when it is ready
    leaders: board.Leaders.Best.map(({ Key, Value }) => ({ key: Key, name: Value.Name, points: Value.Points })),
    news: board.News.Lines,
    wisps: board.Wisps.At.map(([x, y], key) => ({ key, x, y, heading: 0 })),
    bodies: having("Body").map(({ id, Track, Body }) => ({ key: id, track: Track, r: Body.Radius, ...place(Track, time) })),
    shots: having("Shot").map(({ Track, Shot }) => ({ track: Track, by: { key: Shot.By, name: entities.get(Shot.By)?.Pilot.Name ?? "" } })),
    ships: having("Pilot").map((ship) => ({
      key: ship.id,
      ...pose(ship.Transform),
      name: ship.Pilot.Name,
      thrust: ship.Helm.Thrust,
      health: ship.Health.Points / fullHealth,
      shield: valueAt(ship.Shield.Charge, time) / fullCharge,
      wreck: ship.Wreck ? Math.max(seconds(ship.Wreck.Until) - time, 0.01) : 0,
      turrets: turrets.filter(({ Turret }) => Turret.Ship === ship.id).map(({ Transform }) => pose(Transform)),
    })),
  };
}
