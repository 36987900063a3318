// The world from above, with pan, zoom and follow. It draws only when something has changed.

import { parameter, setParameter } from "../address.js";
import { button, element, refill, setText } from "../dom.js";
import { drawBodies, drawLabel } from "./bodies.js";
import { around, Camera } from "./camera.js";

/** @typedef {import("./bodies.js").Body} Body */
/**
 * @typedef {{context: CanvasRenderingContext2D, camera: Camera, time: number,
 *   colour: (name: string) => string}} Frame
 */
/**
 * `at` gives the bodies at a time of the page's clock, and whether they are still moving.
 * @typedef {{at: (time: number, scale: number) => {bodies: Body[], isMoving: boolean},
 *   drawUnder?: (frame: Frame) => void, drawOver?: (frame: Frame) => void}} Scene
 */

/** In pixels a metre. */
const FOLLOW_SCALE = 5;
/** In pixels. */
const [KEY_STEP, PICK_RADIUS] = [60, 12];
/** In milliseconds. Motion gets 30 frames a second, and the user's own moves get every frame. */
const MOTION_INTERVAL = 30;

export class WorldMap {
  #camera = new Camera();
  #canvas = element("canvas", { tabIndex: 0, role: "img" });
  #followButton = button("Follow", () => this.#toggleFollow(), { title: "Follow the hero (f)" });
  #scaleBar = element("div", "scale");
  #note = element("div", "map-note");
  #scene;
  #signal;
  /** @type {import("./roads.js").Roads | undefined} */
  #roads;
  /** @type {Body[]} */
  #bodies = [];
  /** @type {Map<string, string>} */
  #colours = new Map();
  /** @type {number[] | undefined} */
  #pointer;
  #fits = true;
  /** Whether the user has left the view as it was fitted. */
  #isFitted = false;
  /** Whether it will follow the hero once there is one. */
  #awaitsHero = false;
  #isDue = false;
  #isUrgent = false;
  #drawnAt = 0;
  /** The id of the actor that it follows. 0 for none. */
  followed = 0;

  /**
   * @param {Scene} scene
   * @param {AbortSignal} signal
   * @param {boolean} fitsActors True starts on the actors, and false on the whole map.
   */
  constructor(scene, signal, fitsActors) {
    this.#scene = scene;
    this.#signal = signal;
    this.fitsActors = fitsActors;
    this.#canvas.ariaLabel = "The world from above. Arrows pan, plus and minus zoom, and f follows.";
    const tools = element(
      "div",
      "map-tools",
      this.#followButton,
      button("Fit", () => this.#fit(), { title: "Show everything (0)" }),
      button("−", () => this.#zoom(1 / 1.5), { ariaLabel: "Zoom out" }),
      button("+", () => this.#zoom(1.5), { ariaLabel: "Zoom in" }),
    );
    const legend = element(
      "div",
      "map-legend",
      ...["hero", "vehicle", "walker"].map((it) => element("span", `state ${it}`, it)),
    );
    this.root = element("div", "map", this.#canvas, tools, this.#scaleBar, legend, this.#note);
    this.#listen();
    const followed = parameter("follow");
    if (followed === "hero") this.#awaitsHero = true;
    else this.follow(Number(followed) || 0);
  }

  /** @param {import("./roads.js").Roads | undefined} roads */
  setRoads(roads) {
    this.#roads = roads;
    this.#fits ||= !this.fitsActors && !this.followed && (this.#isFitted || !roads);
    this.redraw();
  }

  /** @param {string} text Empty for none. */
  setNote(text) {
    refill(this.#note, text, () => [text]);
  }

  /** @param {number} id 0 follows none. */
  follow(id) {
    if (id) [this.#camera.scale, this.#fits] = [Math.max(this.#camera.scale, FOLLOW_SCALE), false];
    [this.followed, this.#awaitsHero] = [id, false];
    this.#isFitted = false;
    this.#followButton.ariaPressed = `${id !== 0}`;
    setParameter("follow", id ? `${id}` : "");
    this.redraw();
  }

  /** A new episode gives the ids to other actors. It goes on following a hero. */
  forgetActors() {
    const wasOnHero =
      this.#awaitsHero || this.#bodies.some((it) => it.id === this.followed && it.kind === "hero");
    this.follow(0);
    this.#awaitsHero = wasOnHero;
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  lookAt(x, y) {
    this.follow(0);
    Object.assign(this.#camera, { x, y, scale: Math.max(this.#camera.scale, 2 * FOLLOW_SCALE) });
    this.#fits = false;
  }

  /** @param {boolean} isUrgent False may wait for the next frame of motion. */
  redraw(isUrgent = true) {
    this.#isUrgent ||= isUrgent;
    if (this.#isDue || this.#signal.aborted) return;
    this.#isDue = true;
    requestAnimationFrame((time) => {
      this.#isDue = false;
      if (!this.#isUrgent && time - this.#drawnAt < MOTION_INTERVAL) return this.redraw(false);
      [this.#isUrgent, this.#drawnAt] = [false, time];
      if (this.#draw(time)) this.redraw(false);
    });
  }

  /**
   * Returns whether another frame is needed.
   * @param {number} time
   */
  #draw(time) {
    const [camera, context] = [this.#camera, this.#canvas.getContext("2d", { alpha: false })];
    if (!context || camera.width === 0) return false;
    const { bodies, isMoving } = this.#scene.at(time, camera.scale);
    this.#bodies = bodies;
    const hero = bodies.find((body) => body.kind === "hero");
    if (hero && this.#awaitsHero) this.follow(hero.id);
    const followed = bodies.find((body) => body.id === this.followed);
    if (followed) [camera.x, camera.y] = [followed.x, followed.y];
    else if (this.#fits) this.#fitNow();

    const frame = { context, camera, time, colour: (/** @type {string} */ name) => this.#colour(name) };
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    const isBlurred = this.#roads ? this.#roads.draw(frame) : drawGrid(frame);
    this.#scene.drawUnder?.(frame);
    drawBodies(frame, bodies);
    this.#scene.drawOver?.(frame);
    const pointed = this.#pointer && this.#pick(this.#pointer);
    for (const body of new Set([followed ?? hero, pointed])) if (body) drawLabel(frame, body);
    this.#canvas.classList.toggle("pointing", pointed !== undefined);

    const metres = roundLength(110 / camera.scale);
    setText(this.#scaleBar, `${metres} m`);
    this.#scaleBar.style.width = `${Math.round(metres * camera.scale)}px`;
    return isMoving || isBlurred;
  }

  /** @param {string} name */
  #colour(name) {
    const known = this.#colours.get(name) ?? getComputedStyle(this.root).getPropertyValue(`--map-${name}`);
    this.#colours.set(name, known);
    return known;
  }

  #fit() {
    this.follow(0);
    this.#fits = true;
  }

  #fitNow() {
    const actors = around(this.#bodies.map(({ x, y }) => [x - 15, y - 15, x + 15, y + 15]));
    const box = this.fitsActors ? (actors ?? this.#roads?.box) : (this.#roads?.box ?? actors);
    if (box) this.#camera.fit(box);
    this.#fits = !(this.fitsActors ? actors : box);
    this.#isFitted = true;
  }

  /** @param {Parameters<Camera["zoom"]>} how */
  #zoom(...how) {
    this.#camera.zoom(...how);
    this.#fits = this.#isFitted = false;
    this.redraw();
  }

  /** @param {Parameters<Camera["pan"]>} how */
  #pan(...how) {
    this.#camera.pan(...how);
    this.#fits = false;
    this.follow(0);
  }

  #toggleFollow() {
    const first = (/** @type {string} */ kind) => this.#bodies.find((body) => body.kind === kind);
    this.follow(this.followed ? 0 : ((first("hero") ?? first("vehicle") ?? first("walker"))?.id ?? 0));
  }

  /** @param {number[]} pixel */
  #pick([left, top]) {
    const [x, y] = this.#camera.point(left, top);
    const distance = (/** @type {Body} */ body) => Math.hypot(body.x - x, body.y - y);
    const near = this.#bodies.filter(
      (it) => distance(it) < Math.max(it.length, PICK_RADIUS / this.#camera.scale),
    );
    return near.sort((a, b) => distance(a) - distance(b)).at(0);
  }

  #listen() {
    const [canvas, signal] = [this.#canvas, this.#signal];
    const sizes = new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = this.root;
      Object.assign(this.#camera, { width, height });
      Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
      this.#roads?.forgetPicture();
      this.#fits ||= this.#isFitted;
      // A new size has cleared the canvas.
      if (this.#draw(performance.now())) this.redraw();
    });
    sizes.observe(this.root);
    signal.addEventListener("abort", () => sizes.disconnect());
    const recolour = () => {
      this.#colours.clear();
      this.#roads?.forgetPicture();
      this.redraw();
    };
    addEventListener("themechange", recolour, { signal });

    let dragged = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      [dragged, this.#pointer] = [0, [event.offsetX, event.offsetY]];
    };
    canvas.onpointermove = ({ offsetX, offsetY, pointerId }) => {
      const [fromX, fromY] = this.#pointer ?? [offsetX, offsetY];
      this.#pointer = [offsetX, offsetY];
      if (!canvas.hasPointerCapture(pointerId)) return this.redraw(false);
      dragged += Math.hypot(fromX - offsetX, fromY - offsetY);
      if (dragged > 3) this.#pan(fromX - offsetX, fromY - offsetY);
    };
    canvas.onpointerleave = () => {
      this.#pointer = undefined;
      this.redraw();
    };
    canvas.onclick = ({ offsetX, offsetY }) => {
      const picked = dragged <= 3 && this.#pick([offsetX, offsetY]);
      if (picked) this.follow(picked.id);
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
    };
    canvas.onkeydown = (event) => {
      /** @type {Record<string, (() => void) | undefined>} */
      const actions = {
        ArrowLeft: () => this.#pan(-KEY_STEP, 0),
        ArrowRight: () => this.#pan(KEY_STEP, 0),
        ArrowUp: () => this.#pan(0, -KEY_STEP),
        ArrowDown: () => this.#pan(0, KEY_STEP),
        "+": () => this.#zoom(1.5),
        "=": () => this.#zoom(1.5),
        "-": () => this.#zoom(1 / 1.5),
        0: () => this.#fit(),
        f: () => this.#toggleFollow(),
      };
      const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actions[event.key];
      if (action) event.preventDefault();
      action?.();
    };
  }
}

/**
 * The greatest of 1, 2 or 5 times a power of ten that is not above `most`.
 * @param {number} most
 */
function roundLength(most) {
  const decade = 10 ** Math.floor(Math.log10(most));
  return decade * ([5, 2].find((times) => times * decade <= most) ?? 1);
}

/**
 * In place of roads, so that motion still shows.
 * @param {Frame} frame
 */
function drawGrid({ context, camera, colour }) {
  const step = roundLength(110 / camera.scale) * camera.scale;
  const [left, top] = camera.pixel(0, 0);
  context.fillStyle = colour("ground");
  context.fillRect(0, 0, camera.width, camera.height);
  context.fillStyle = colour("verge");
  for (let x = left % step; x < camera.width; x += step) context.fillRect(Math.round(x), 0, 1, camera.height);
  for (let y = top % step; y < camera.height; y += step) context.fillRect(0, Math.round(y), camera.width, 1);
  return false;
}
