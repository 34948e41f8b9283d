// The keyboard and the pointer, as orders for the server.

const turnRate = 4.2; // radians a second
const blinkKeys = ["ArrowDown", "KeyS"];
const held = new Set();
let pointer = null;
let course = null;
let tapped = false; // a blink, which may be over before the next order

addEventListener("keydown", (e) => {
  held.add(e.code);
  tapped ||= course !== null && blinkKeys.includes(e.code);
});
addEventListener("dblclick", () => (tapped = course !== null));
addEventListener("keyup", (e) => held.delete(e.code));
addEventListener("blur", () => held.clear());
for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
  addEventListener(type, (e) => (pointer = e.buttons ? e : null));
}

const down = (...codes) => codes.some((code) => held.has(code));

// steer turns the course for dt seconds. With no ship in flight, it forgets it.
export function steer(ship, dt) {
  if (!ship || ship.wreck) {
    course = null;
  } else if (pointer) {
    course = Math.atan2(pointer.clientY - innerHeight / 2, pointer.clientX - innerWidth / 2);
  } else {
    course = (course ?? ship.heading) + (down("ArrowRight", "KeyD") - down("ArrowLeft", "KeyA")) * turnRate * dt;
  }
}

export function order() {
  if (course === null) return null;
  const Blink = tapped || down(...blinkKeys);
  tapped = false;
  return { Course: course, Thrust: !!pointer || down("ArrowUp", "KeyW"), Fire: !!pointer || down("Space"), Blink };
}
