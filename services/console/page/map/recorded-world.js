// A recording's world at any moment. Its poses are fetched a few seconds at a time.

import { call, Failure } from "../connection.js";
import { bodyOf, place } from "./bodies.js";

/** @typedef {import("./bodies.js").Body} Body */
/** @typedef {import("./map.js").Frame} Frame */
/** @typedef {{time: number, poses: Map<number, {x: number, y: number, yaw: number}>}} Moment */

/** In seconds. Periods overlap, so that each moment has a frame on both sides. */
const [PERIOD, OVERLAP, TRAIL] = [5, 2, 2];
const KEPT_PERIODS = 12;
/** With more actors than this, trails would hide the roads. */
const MOST_TRAILS = 200;

export class RecordedWorld {
  /** @type {Map<number, Moment[]>} By the period's number. */
  #periods = new Map();
  /** @type {Map<number, {life: v1.RecordedLife, body?: Body}[]>} An id may be used again. */
  #lives = new Map();
  #isFetching = false;
  /** @type {Body[]} */
  #bodies = [];
  #name;
  #signal;
  #changed;
  /** In recorded seconds. */
  time = 0;
  /** @type {Failure | undefined} */
  failure;

  /**
   * @param {v1.Recording} recording
   * @param {v1.RecordedLife[]} lives
   * @param {v1.RecordedCollision[]} collisions
   * @param {AbortSignal} signal
   * @param {() => void} changed Is called when poses have come, or failed to.
   */
  constructor(recording, lives, collisions, signal, changed) {
    this.#name = recording.name;
    this.#signal = signal;
    this.#changed = changed;
    this.duration = recording.durationSeconds;
    this.collisions = collisions;
    for (const life of lives) {
      const { id = 0, blueprint = "", role = "" } = life.actor ?? {};
      const entry = { life, body: bodyOf(id, blueprint, role, life.boundingBox) };
      const earlier = this.#lives.get(id);
      if (earlier) earlier.push(entry);
      else this.#lives.set(id, [entry]);
    }
  }

  /** Whether the poses of `time` are here. */
  get isLoaded() {
    return this.#periods.has(Math.floor(this.time / PERIOD));
  }

  /** Until the poses have come, the bodies stay where they were. */
  at() {
    this.#fetch();
    const moments = this.#periods.get(Math.floor(this.time / PERIOD));
    if (moments) this.#bodies = this.#placed(moments);
    return { bodies: this.#bodies, isMoving: false };
  }

  /** @param {Moment[]} moments */
  #placed(moments) {
    const index = Math.max(
      0,
      moments.findLastIndex((moment) => moment.time <= this.time),
    );
    const [before, after = before] = moments.slice(index, index + 2);
    if (!before) return [];
    const share = after === before ? 0 : Math.max(0, (this.time - before.time) / (after.time - before.time));
    return [...before.poses].flatMap(([id, pose]) => {
      const body = this.#lives.get(id)?.findLast(({ life }) => life.createdSeconds <= before.time)?.body;
      if (body) place(body, pose, after.poses.get(id) ?? pose, share);
      return body ?? [];
    });
  }

  /**
   * Where each actor has just been.
   * @param {Frame} frame
   */
  drawUnder({ context, camera, colour }) {
    const moments = this.#periods.get(Math.floor(this.time / PERIOD)) ?? [];
    const recent = moments.filter(({ time }) => time > this.time - TRAIL && time <= this.time);
    Object.assign(context, { lineWidth: 2, globalAlpha: 0.4 });
    for (const body of this.#bodies.length > MOST_TRAILS ? [] : this.#bodies) {
      context.strokeStyle = colour(body.kind);
      context.beginPath();
      for (const { x, y } of [...recent.flatMap(({ poses }) => poses.get(body.id) ?? []), body]) {
        const [left, top] = camera.pixel(x, y);
        context.lineTo(left, top);
      }
      context.stroke();
    }
    context.globalAlpha = 1;
  }

  /**
   * A cross for each collision, strong within a second of it.
   * @param {Frame} frame
   */
  drawOver({ context, camera, colour }) {
    for (const [alpha, size, isNow] of /** @type {const} */ ([
      [0.45, 4, false],
      [1, 7, true],
    ])) {
      context.globalAlpha = alpha;
      context.beginPath();
      for (const { location, timeSeconds } of this.collisions) {
        if (!location || Math.abs(timeSeconds - this.time) < 1 !== isNow) continue;
        const [x, y] = camera.pixel(location.x, location.y);
        for (const slope of [size, -size]) {
          context.moveTo(x - size, y - slope);
          context.lineTo(x + size, y + slope);
        }
      }
      // The rim sets it off from the vehicle under it.
      Object.assign(context, { strokeStyle: colour("ground"), lineWidth: 5.5 }).stroke();
      Object.assign(context, { strokeStyle: colour("red"), lineWidth: 2.5 }).stroke();
    }
  }

  /** One period at a time, so that scrubbing asks only for where it is now. */
  async #fetch() {
    const now = Math.floor(this.time / PERIOD);
    const wanted = [now, now + 1].find((it) => it * PERIOD <= this.duration && !this.#periods.has(it));
    if (wanted === undefined || this.#isFetching) return;
    this.#isFetching = true;
    const [start, end] = [Math.max(0, wanted * PERIOD - OVERLAP), (wanted + 1) * PERIOD + OVERLAP / 2];
    try {
      const { frames } = await call("GetPoses", { name: this.#name, start, end }, this.#signal);
      this.#periods.set(wanted, frames.map(momentOf));
      const farthestFirst = [...this.#periods.keys()].sort((a, b) => Math.abs(b - now) - Math.abs(a - now));
      if (farthestFirst.length > KEPT_PERIODS) this.#periods.delete(farthestFirst[0]);
      this.failure = undefined;
    } catch (error) {
      this.failure = Failure.of(error);
      this.#changed();
      await new Promise((resolve) => setTimeout(resolve, 2000));
    }
    this.#isFetching = false;
    this.#changed();
  }
}

/**
 * @param {PosesFrame} frame
 * @returns {Moment}
 */
function momentOf({ time, poses }) {
  return { time, poses: new Map(poses.map(([id, x, y, yaw]) => [id, { x: x / 100, y: y / 100, yaw }])) };
}
