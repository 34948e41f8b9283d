// Drawing. Sparks and stars are the page's own; the server knows nothing of them.

const canvas = document.querySelector("canvas");
const pen = canvas.getContext("2d", { alpha: false });
const view = 860; // from the ship to a corner of the screen; the server sends a little more
const sight = 1100;
const TAU = 2 * Math.PI;
let sparks = [];
let streaks = [];
let shake = 0;

// noise returns a number from 0 to 1 that depends only on n.
const noise = (n) => Math.abs((Math.sin(n * 12.9898) * 43758.5453) % 1);
const hash = (text) => [...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
const shieldTint = "#7cc8ff";
const wispTint = "#d9ff7a";

// A ship's colour follows its name, since its key changes each time that it comes into view.
export const colour = ({ key, name }, you) => (key === you ? "#5ff2d6" : `hsl(${200 + ((hash(name) * 0.618) % 1) * 240} 95% 70%)`);

const blinked = (from, to) => Math.hypot(to.x - from.x, to.y - from.y) > 120;

function burst({ x, y }, tint, count, speed, angle = 0, spread = TAU) {
  for (let i = 0; i < count && sparks.length < 1500; i++) {
    const a = angle + (Math.random() - 0.5) * spread;
    const v = speed * (0.2 + Math.random());
    sparks.push({ x, y, vx: Math.cos(a) * v, vy: Math.sin(a) * v, tint, life: 0.4 + Math.random() * 0.6 });
  }
}

// explode shows the blast of a ship that has been shot down.
export function explode(frame, key) {
  const ship = frame?.ships.find((ship) => ship.key === key);
  if (!ship) return;
  burst(ship, colour(ship, frame.you), 80, 380);
  burst(ship, "#ffe9c4", 36, 170);
  if (key === frame.you) shake = 18;
}

// react makes sparks of the differences between two frames.
export function react(from, to) {
  const next = new Map([...to.bodies, ...to.ships].map((thing) => [thing.key, thing]));
  for (const body of from.bodies) {
    const radius = next.get(body.key)?.r ?? (body.r < 13 ? 0 : body.r); // a small one that has gone was shattered
    if (radius < body.r) burst(body, "#9db8f0", 14, 110 + body.r * 3);
  }
  from.wisps.forEach((wisp, i) => to.wisps[i] && blinked(wisp, to.wisps[i]) && streaks.push({ from: wisp, to: to.wisps[i], tint: wispTint, life: 1 }));
  for (const before of from.ships) {
    const ship = next.get(before.key);
    if (!ship || before.wreck) continue;
    if (blinked(before, ship)) streaks.push({ from: before, to: ship, tint: colour(ship, to.you), life: 1 });
    if (ship.shield < before.shield) burst(ship, shieldTint, 8, 150);
    if (ship.health < before.health) {
      burst(ship, colour(ship, to.you), 10, 200);
      burst(ship, "#ffe9c4", 4, 170);
      if (ship.key === to.you) shake = Math.max(shake, 7);
    } else if (ship.thrust) {
      const tail = { x: ship.x - Math.cos(ship.heading) * 16, y: ship.y - Math.sin(ship.heading) * 16 };
      burst(tail, colour(ship, to.you), 1, 90, ship.heading + Math.PI, 0.7);
    }
  }
}

function polygon(points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.closePath();
}

function circle(x, y, r) {
  pen.beginPath();
  pen.arc(x, y, r, 0, TAU);
}

function stroke(style, width, alpha = 1) {
  Object.assign(pen, { strokeStyle: style, lineWidth: width, globalAlpha: alpha });
  pen.stroke();
  pen.globalAlpha = 1;
}

function fill(style, alpha = 1) {
  Object.assign(pen, { fillStyle: style, globalAlpha: alpha });
  pen.fill();
  pen.globalAlpha = 1;
}

// glow strokes the path as a neon tube, far more cheaply than a blur would.
function glow(style, width) {
  stroke(style, width * 7, 0.07);
  stroke(style, width * 3.5, 0.18);
  stroke(style, width);
}

function at({ x, y }, angle, paint) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(angle);
  paint();
  pen.restore();
}

function drawStars(camera, width, height) {
  const wrap = (v, size) => ((v % size) + size) % size;
  pen.fillStyle = "#cfe0ff";
  for (let i = 1; i <= 220; i++) {
    const depth = 0.05 + 0.45 * noise(i + 0.5) ** 2;
    const size = 0.9 + depth * 3;
    pen.globalAlpha = 0.25 + depth * 1.3;
    pen.fillRect(wrap(noise(i) * width - camera.x * depth, width), wrap(noise(i + 0.25) * height - camera.y * depth, height), size, size);
  }
  pen.globalAlpha = 1;
}

function drawBody(body, time) {
  const seed = Math.floor(Math.abs(body.track.Terms[1][0]) * 1000) % 9973;
  const spin = time * (noise(seed) - 0.5) * 0.8;
  const sides = 8 + (seed % 4);
  const corners = Array.from({ length: sides }, (_, i) => {
    const angle = spin + ((i + noise(seed * 3 + i) * 0.5) * TAU) / sides;
    const r = body.r * (0.88 + 0.22 * noise(seed * 17 + i));
    return [Math.cos(angle) * r, Math.sin(angle) * r];
  });
  const peak = [Math.cos(spin) * body.r * 0.25, Math.sin(spin) * body.r * 0.25];
  at(body, 0, () => {
    corners.forEach((a, i) => {
      const b = corners[(i + 1) % sides];
      const lit = -(a[0] + b[0] + a[1] + b[1]) / (2.8 * body.r); // from the top left
      polygon([peak, a, b]);
      fill(`hsl(${220 + noise(seed) * 25} 32% ${22 + lit * 12}%)`);
    });
    polygon(corners);
    stroke("#7f9bd8", 1.2, 0.55);
  });
}

function drawTurret(tint) {
  polygon([[0, 0], [15, 0]]);
  stroke("#e8f0ff", 2.5);
  circle(0, 0, 4.5);
  fill("#0a1228");
  stroke(tint, 2);
}

function drawWisp(wisp, time) {
  circle(wisp.x, wisp.y, 2.5 + Math.sin(time * 5 + wisp.key));
  fill("#fff");
  glow(wispTint, 3);
}

// drawStreaks marks each blink, from where it began to where it ended.
function drawStreaks(dt) {
  streaks = streaks.filter((streak) => (streak.life -= dt) > 0);
  for (const { from, to, tint, life } of streaks) {
    polygon([[from.x, from.y], [to.x, to.y]]);
    stroke(tint, 12 * life, 0.18 * life);
    stroke(tint, 1.5, life);
    circle(from.x, from.y, 6 + 18 * life);
    stroke(tint, 2, life);
  }
}

function drawShip(ship, tint) {
  at(ship, ship.heading, () => {
    if (ship.thrust) {
      polygon([[-9, -5], [-26 - Math.random() * 12, 0], [-9, 5]]);
      fill("#fff1d0");
      glow("#ff9d47", 1.5);
    }
    polygon([[22, 0], [-14, -15], [-7, 0], [-14, 15]]);
    fill("#0a1228");
    fill(tint, 0.3);
    glow(tint, 2);
    for (const turret of ship.turrets) at(turret, turret.heading, () => drawTurret(tint));
  });
  circle(ship.x, ship.y, 31);
  fill(shieldTint, 0.08 * ship.shield);
  pen.beginPath();
  pen.arc(ship.x, ship.y, 31, ship.heading - Math.PI * ship.shield, ship.heading + Math.PI * ship.shield);
  stroke(shieldTint, 2, 0.75);
  Object.assign(pen, { font: "600 15px system-ui, sans-serif", textAlign: "center", fillStyle: tint });
  pen.fillText(ship.name, ship.x, ship.y - 46);
  for (const [share, alpha] of [[1, 0.2], [ship.health, 1]]) {
    pen.beginPath();
    pen.rect(ship.x - 22, ship.y - 39, 44 * share, 4);
    fill(tint, alpha);
  }
}

function drawSparks(dt) {
  sparks = sparks.filter((spark) => (spark.life -= dt) > 0);
  for (const spark of sparks) {
    pen.beginPath();
    pen.moveTo(spark.x - spark.vx * 0.03, spark.y - spark.vy * 0.03);
    pen.lineTo((spark.x += spark.vx * dt), (spark.y += spark.vy * dt));
    stroke(spark.tint, 2.5, Math.min(1, spark.life * 1.4));
    spark.vx *= 1 - 2 * dt;
    spark.vy *= 1 - 2 * dt;
  }
}

function drawRadar(scene, me) {
  const size = 64;
  const dot = (thing, r) => circle(((thing.x - me.x) * size) / sight, ((thing.y - me.y) * size) / sight, r);
  at({ x: innerWidth - size - 20, y: innerHeight - size - (innerWidth < 800 ? 64 : 20) }, 0, () => {
    circle(0, 0, size + 3);
    fill("#0a1228", 0.85);
    stroke("#7fa6ff", 1, 0.3);
    pen.clip();
    dot({ x: 0, y: 0 }, (scene.rim * size) / sight);
    stroke("#ff5c8a", 1, 0.7);
    const home = Math.min(1, (0.93 * sight) / Math.hypot(me.x, me.y)); // the way to the centre, for whoever is lost
    dot({ x: me.x * (1 - home), y: me.y * (1 - home) }, 3);
    stroke("#e8f0ff", 1, 0.7);
    for (const body of scene.bodies) {
      dot(body, 0.6 + body.r / 30);
      fill("#7f9bd8", 0.4);
    }
    for (const ship of scene.ships.filter((ship) => !ship.wreck)) {
      dot(ship, 3);
      fill(colour(ship, scene.you));
    }
  });
}

// draw paints a scene around the player's ship, or only stars if there is none.
export function draw(scene, me, time, dt) {
  const [width, height, density] = [innerWidth, innerHeight, devicePixelRatio];
  if (canvas.width !== Math.round(width * density) || canvas.height !== Math.round(height * density)) {
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(height * density);
  }
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.lineJoin = pen.lineCap = "round";
  const sky = pen.createLinearGradient(0, 0, width, height);
  ["#0b1c3a", "#070b1d", "#1c0e30"].forEach((tint, i) => sky.addColorStop(i / 2, tint));
  pen.fillStyle = sky;
  pen.fillRect(0, 0, width, height);
  drawStars(me ?? { x: time * 60, y: 0 }, width, height);
  if (!scene) return;

  const zoom = Math.hypot(width, height) / 2 / view;
  shake *= 1 - 8 * dt;
  at({ x: width / 2 + (Math.random() - 0.5) * shake, y: height / 2 + (Math.random() - 0.5) * shake }, 0, () => {
    pen.scale(zoom, zoom);
    pen.translate(-me.x, -me.y);
    circle(0, 0, scene.rim);
    glow("#ff5c8a", 3);
    for (const body of scene.bodies) drawBody(body, time);
    drawSparks(dt);
    drawStreaks(dt);
    for (const wisp of scene.wisps) drawWisp(wisp, time);
    for (const shot of scene.shots) {
      at(shot, shot.heading, () => {
        polygon([[-22, 0], [2, 0]]);
        glow(colour(shot.by, scene.you), 3);
        stroke("#fff", 1.2);
      });
    }
    for (const ship of scene.ships) if (!ship.wreck) drawShip(ship, colour(ship, scene.you));
    if (!me.wreck) { // a bar that fills until the next blink
      pen.beginPath();
      pen.rect(me.x - 22, me.y + 38, 44 * scene.blink, 3);
      fill(wispTint, scene.blink < 1 ? 0.35 : 1);
    }
  });
  drawRadar(scene, me);
}
