// Actors as the map draws them.

/** @typedef {"hero" | "vehicle" | "walker" | "prop" | "red" | "yellow" | "green"} Kind */
/**
 * In metres and degrees. `length` and `width` are half of each.
 * @typedef {{id: number, kind: Kind, label: string, x: number, y: number, yaw: number,
 *   length: number, width: number}} Body
 */
/** @typedef {import("./map.js").Frame} Frame */

/** @type {Kind[]} In the order of painting. */
const KINDS = ["prop", "red", "yellow", "green", "walker", "vehicle", "hero"];
/** In pixels, so that an actor shows at any scale. */
const SMALLEST = 2;

/**
 * A body at the origin, or none for what takes up no room.
 * @param {number} id
 * @param {string} blueprint
 * @param {string} role
 * @param {v1.BoundingBox | undefined} box
 * @returns {Body | undefined}
 */
export function bodyOf(id, blueprint, role, box) {
  const isHero = ["hero", "ego", "ego_vehicle"].includes(role);
  /** @type {Record<string, Kind | undefined>} */
  const kinds = { vehicle: isHero ? "hero" : "vehicle", walker: "walker", static: "prop" };
  const isLight = blueprint === "traffic.traffic_light";
  const kind = isLight ? "prop" : kinds[blueprint.split(".")[0]];
  if (typeof kind !== "string") return undefined;
  const usual = blueprint.startsWith("vehicle.") ? { x: 2.3, y: 1 } : { x: 0.5, y: 0.5 };
  const { x, y } = (!isLight && box?.extent) || usual;
  const label = `${id} ${isHero ? role : blueprint}`;
  return { id, kind, label, x: 0, y: 0, yaw: 0, length: Math.max(x, 0.3), width: Math.max(y, 0.3) };
}

/**
 * Puts a body part of the way from one pose to another. A leap, as after a reset, is not smoothed.
 * @param {Body} body
 * @param {{x: number, y: number, yaw: number}} from
 * @param {{x: number, y: number, yaw: number}} to
 * @param {number} share
 */
export function place(body, from, to, share) {
  const left = Math.abs(to.x - from.x) + Math.abs(to.y - from.y) < 30 ? 1 - share : 0;
  body.x = to.x - (to.x - from.x) * left;
  body.y = to.y - (to.y - from.y) * left;
  body.yaw = to.yaw - (((((to.yaw - from.yaw) % 360) + 540) % 360) - 180) * left;
}

/**
 * @param {Frame} frame
 * @param {Body[]} bodies
 */
export function drawBodies(frame, bodies) {
  const { context, camera, colour } = frame;
  const shown = bodies.filter((body) => camera.shows(body.x, body.y, body.length));
  for (const kind of KINDS) {
    context.fillStyle = colour(kind);
    for (const body of shown) {
      if (body.kind !== kind) continue;
      context.beginPath();
      trace(frame, body);
      context.fill();
    }
  }
}

/**
 * @param {Frame} frame
 * @param {Body} body
 */
function trace({ context, camera }, body) {
  const [x, y] = camera.pixel(body.x, body.y);
  const width = Math.max(body.width * camera.scale, SMALLEST);
  if (!["hero", "vehicle", "prop"].includes(body.kind)) return context.arc(x, y, width, 0, 2 * Math.PI);
  const length = Math.max(body.length * camera.scale, body.kind === "prop" ? SMALLEST : 2 * SMALLEST);
  const shoulder = body.kind === "prop" ? length : length - width * 0.7;
  const [cos, sin] = [Math.cos((body.yaw * Math.PI) / 180), Math.sin((body.yaw * Math.PI) / 180)];
  /** @type {(ahead: number, right: number) => void} */
  const to = (ahead, right) => context.lineTo(x + ahead * cos - right * sin, y + ahead * sin + right * cos);
  to(-length, -width);
  to(shoulder, -width);
  to(length, 0);
  to(shoulder, width);
  to(-length, width);
}

/**
 * A ring around a body, and its name.
 * @param {Frame} frame
 * @param {Body} body
 */
export function drawLabel({ context, camera, colour }, body) {
  const [x, y] = camera.pixel(body.x, body.y);
  const radius = Math.max(Math.hypot(body.length, body.width) * camera.scale + 3, 9);
  Object.assign(context, { strokeStyle: colour(body.kind), lineWidth: 1.5, textBaseline: "middle" });
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.stroke();
  const text = body.label.slice(0, 60);
  context.font = "12px system-ui, sans-serif";
  context.fillStyle = colour("label");
  context.beginPath();
  context.roundRect(x + radius + 4, y - 10, context.measureText(text).width + 12, 20, 4);
  context.fill();
  context.fillStyle = colour("label-text");
  context.fillText(text, x + radius + 10, y + 0.5);
}
