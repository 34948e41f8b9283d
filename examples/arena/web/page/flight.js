// The prediction of the player's own ship. It does what the systems "steer" and "bounce" do on the server.
// A blink is not predicted, and comes as a correction.

import { place } from "./frame.js";

const [radius, turnRate, thrust, drag, rimSpring, bounciness] = [16, 5.5, 620, 1.5, 12, 0.6];
const turn = (from, to) => to - from - 2 * Math.PI * Math.round((to - from) / (2 * Math.PI));

function steer({ Transform: t, Velocity, helm }, rim, dt) {
  const most = turnRate * dt, v = Velocity.Vec;
  t.Rotation = turn(0, t.Rotation + Math.min(Math.max(turn(t.Rotation, helm.Course), -most), most));
  const distance = Math.hypot(...t.Position), spring = distance > rim ? ((distance - rim) * rimSpring) / distance : 0;
  [Math.cos(t.Rotation), Math.sin(t.Rotation)].forEach((ahead, axis) => {
    v[axis] += (-drag * v[axis] + (helm.Thrust ? thrust * ahead : 0) - spring * t.Position[axis]) * dt;
    t.Position[axis] += v[axis] * dt;
  });
}

function bounce({ Transform: t, Velocity: { Vec: v } }, { Body, Track }, time) {
  const { x, y } = place(Track, time), drift = Track.Terms[1], reach = Body.Radius + radius;
  const distance = Math.hypot(t.Position[0] - x, t.Position[1] - y);
  if (distance > reach || distance === 0) return false;
  const out = [(t.Position[0] - x) / distance, (t.Position[1] - y) / distance];
  const closing = Math.max(0, (drift[0] - v[0]) * out[0] + (drift[1] - v[1]) * out[1]);
  t.Position = [x + out[0] * reach, y + out[1] * reach];
  for (const axis of [0, 1]) v[axis] += out[axis] * closing * (1 + bounciness);
  return true;
}

// flight returns the step for client.view, and the server's time that it has reached.
export function flight(entities) {
  const flight = {
    time: undefined,
    step(own, input, { time, delta }) {
      const all = [...entities.values()], rim = all.find(({ Arena }) => Arena)?.Arena.Rim ?? Infinity;
      flight.time = time;
      for (const ship of own.values()) {
        ship.helm = input ?? ship.helm; // the server keeps the last order
        if (!ship.helm || !ship.Transform || !ship.Velocity || ship.Wreck) continue;
        steer(ship, rim, delta);
        all.some((rock) => rock.Body && rock.Track && bounce(ship, rock, time));
      }
    },
  };
  return flight;
}
