// A map's roads. They are painted once into a picture somewhat larger than the view, which each
// frame then only copies.

import { collect } from "../connection.js";
import { around, Camera } from "./camera.js";

/** @typedef {import("./camera.js").Box} Box */
/** @typedef {{points: Int32Array, box: Box}} Shape */

const SURFACES = /** @type {const} */ (["verge", "pavement", "road"]);
const MARKS = /** @type {const} */ (["solid", "broken", "yellow"]);
/** In pixels, on each side of the view. */
const MARGIN = 200;
/** In pixels a metre. On a smaller scale, marks would cover their lanes. */
const MARK_SCALE = 1.5;
/** In milliseconds. During a zoom, the picture is stretched in place of being painted again. */
const SETTLE = 150;

export class Roads {
  /** @type {Map<keyof Outlines, Shape[]>} */
  #shapes = new Map();
  #picture = document.createElement("canvas");
  /** @type {Camera | undefined} What the picture shows. */
  #painted;
  #lastScale = 0;
  #scaledAt = 0;

  /** @param {Outlines[]} parts */
  constructor(parts) {
    for (const kind of [...SURFACES, ...MARKS]) {
      this.#shapes.set(
        kind,
        parts.flatMap((part) => part[kind].map(shapeOf)),
      );
    }
    this.box = around((this.#shapes.get("road") ?? []).map((shape) => shape.box));
  }

  /**
   * @param {Calls["ReadOutlines"]["request"]} source
   * @param {AbortSignal} signal
   */
  static async read(source, signal) {
    return new Roads(await collect("ReadOutlines", source, signal));
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  isOnRoad(x, y) {
    const context = this.#picture.getContext("2d");
    const path = pathOf(this.#shapes.get("road") ?? [], [x, y, x, y], 0);
    context?.resetTransform();
    return context?.isPointInPath(path, x, y) ?? false;
  }

  forgetPicture() {
    this.#painted = undefined;
  }

  /**
   * Returns whether it wants another frame, to sharpen.
   * @param {import("./map.js").Frame} frame
   */
  draw(frame) {
    const { context, camera, time } = frame;
    if (camera.scale !== this.#lastScale) [this.#lastScale, this.#scaledAt] = [camera.scale, time];
    let painted = this.#painted;
    const isBlurred = painted?.scale !== camera.scale;
    if (!painted || !covers(painted, camera) || (isBlurred && time - this.#scaledAt > SETTLE)) {
      painted = this.#paint(frame);
    }
    const [left, top] = camera.pixel(.../** @type {[number, number]} */ (painted.point(0, 0)));
    const stretch = camera.scale / painted.scale;
    // On whole pixels, the copy is sharp and several times cheaper.
    const snap = (/** @type {number} */ at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
    const [width, height] = [this.#picture.width, this.#picture.height].map(
      (it) => (it / devicePixelRatio) * stretch,
    );
    context.drawImage(this.#picture, snap(left), snap(top), width, height);
    return stretch !== 1;
  }

  /** @param {import("./map.js").Frame} frame */
  #paint({ camera, colour }) {
    const [width, height] = [camera.width + 2 * MARGIN, camera.height + 2 * MARGIN];
    const view = Object.assign(new Camera(), camera, { width, height });
    Object.assign(this.#picture, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = /** @type {CanvasRenderingContext2D} */ (
      this.#picture.getContext("2d", { alpha: false })
    );
    context.fillStyle = colour("ground");
    context.fillRect(0, 0, this.#picture.width, this.#picture.height);
    const [[left, top], [right, bottom]] = [view.point(0, 0), view.point(width, height)];
    context.scale(devicePixelRatio * view.scale, devicePixelRatio * view.scale);
    context.translate(-left, -top);
    /** @param {keyof Outlines} kind */
    const path = (kind) => pathOf(this.#shapes.get(kind) ?? [], [left, top, right, bottom], 0.7 / view.scale);
    for (const kind of SURFACES) {
      context.fillStyle = colour(kind);
      context.fill(path(kind));
    }
    context.lineWidth = Math.max(0.15, 0.7 / view.scale);
    for (const kind of view.scale < MARK_SCALE ? [] : MARKS) {
      context.strokeStyle = colour(kind === "yellow" ? "yellow-mark" : "mark");
      context.setLineDash(kind === "broken" ? [3, 3] : []);
      context.stroke(path(kind));
    }
    this.#painted = view;
    return view;
  }
}

/**
 * @param {Camera} painted
 * @param {Camera} camera
 */
function covers(painted, camera) {
  /** @type {(at: "x" | "y", side: "width" | "height") => boolean} */
  const along = (at, side) =>
    Math.abs(camera[at] - painted[at]) + camera[side] / 2 / camera.scale <= painted[side] / 2 / painted.scale;
  return along("x", "width") && along("y", "height");
}

/**
 * @param {number[]} centimetres
 * @returns {Shape}
 */
function shapeOf(centimetres) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  centimetres.forEach((at, index) => {
    box[index % 2] = Math.min(box[index % 2], at / 100);
    box[2 + (index % 2)] = Math.max(box[2 + (index % 2)], at / 100);
  });
  return { points: Int32Array.from(centimetres), box: /** @type {Box} */ (box) };
}

/**
 * The shapes that reach into a box, without the points within `detail` metres of the one before.
 * @param {Shape[]} shapes
 * @param {Box} box
 * @param {number} detail
 */
function pathOf(shapes, [left, top, right, bottom], detail) {
  const path = new Path2D();
  for (const { points, box } of shapes) {
    if (box[0] > right || box[2] < left || box[1] > bottom || box[3] < top) continue;
    let [lastX, lastY] = [points[0] / 100, points[1] / 100];
    path.moveTo(lastX, lastY);
    for (let index = 2; index < points.length; index += 2) {
      const [x, y] = [points[index] / 100, points[index + 1] / 100];
      if (Math.abs(x - lastX) + Math.abs(y - lastY) < detail && index < points.length - 2) continue;
      path.lineTo(x, y);
      [lastX, lastY] = [x, y];
    }
  }
  return path;
}
