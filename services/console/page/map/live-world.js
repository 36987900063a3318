// A server's world, put together from its updates.

import { bodyOf, place } from "./bodies.js";

/** @typedef {import("./bodies.js").Body} Body */
/**
 * `state` is unset until a frame has shown it. `from` is where the map had it at the last update.
 * @typedef {{actor: v1.Actor, body?: Body, state?: v1.ActorState,
 *   from?: {x: number, y: number, yaw: number}}} LiveActor
 */

/** In milliseconds. After a longer gap, actors jump. */
const LONGEST_GLIDE = 400;
/** In pixels. A smaller move is not worth the frames in between. */
const SHORTEST_GLIDE = 3;
/** Simulated time for real time, above which a world is fast. A straight glide would cut its corners. */
const FAST = 5;
/** @type {Record<string, import("./bodies.js").Kind | undefined>} */
const LIGHTS = { RED: "red", YELLOW: "yellow", GREEN: "green" };

export class LiveWorld {
  /** @type {Map<number, LiveActor>} */
  actors = new Map();
  /** @type {v1.WorldUpdate | undefined} */
  last;
  isFast = false;
  /** @type {Body[]} */
  #bodies = [];
  /** @type {LiveActor[]} */
  #moving = [];
  #receivedAt = 0;
  #updatedAt = 0;
  #glide = 1;
  /** In metres: the longest move of the last update. */
  #longest = 0;

  clear() {
    this.actors.clear();
    [this.last, this.#bodies, this.#moving] = [undefined, [], []];
  }

  /**
   * Returns whether the map has something new to draw.
   * @param {v1.WorldUpdate} update
   */
  apply(update) {
    const isNew = update.episodeId !== this.last?.episodeId;
    if (isNew) this.clear();
    const now = performance.now();
    const simulated = 1000 * (update.timeSeconds - (this.last ?? update).timeSeconds);
    this.isFast = simulated > FAST * Math.min(now - this.#receivedAt, LONGEST_GLIDE);
    [this.last, this.#receivedAt] = [update, now];
    const hasOthers = update.added.length + update.removed.length > 0;
    if (!hasOthers && update.changed.length === 0) return isNew;

    this.at(now, 0);
    [this.#glide, this.#updatedAt, this.#moving] = [Math.min(now - this.#updatedAt, LONGEST_GLIDE), now, []];
    this.#longest = 0;
    for (const id of update.removed) this.actors.delete(id);
    for (const actor of update.added) this.#add(actor);
    for (const state of update.changed) this.#move(this.actors.get(state.id), state);
    if (this.isFast) this.#longest = 0;
    if (hasOthers)
      this.#bodies = [...this.actors.values()].flatMap(({ body, state }) => (body && state ? [body] : []));
    return true;
  }

  /**
   * @param {number} time
   * @param {number} scale In pixels a metre.
   */
  at(time, scale) {
    const glides = this.#longest * scale > SHORTEST_GLIDE;
    const share = glides ? Math.min(1, Math.max(0, (time - this.#updatedAt) / this.#glide)) : 1;
    for (const { body, from, state } of this.#moving)
      if (body && from && state) place(body, from, state, share);
    return { bodies: this.#bodies, isMoving: share < 1 && this.#moving.length > 0 };
  }

  /** @param {v1.Actor} actor */
  #add(actor) {
    const { id, blueprint, attributes, boundingBox, pose, velocity, trafficLight } = actor;
    const live = { actor, body: bodyOf(id, blueprint, attributes.role_name ?? "", boundingBox) };
    this.actors.set(id, live);
    if (!pose?.location) return;
    const speed = velocity ? Math.hypot(velocity.x, velocity.y, velocity.z) : 0;
    const light = trafficLight?.state ?? "STATE_UNSPECIFIED";
    this.#move(live, { id, ...pose.location, yaw: pose.rotation?.yaw ?? 0, speed, light });
  }

  /**
   * @param {LiveActor | undefined} live
   * @param {v1.ActorState} state
   */
  #move(live, state) {
    if (!live) return;
    [live.from, live.state] = [live.state ?? state, state];
    if (!live.body) return;
    live.body.kind = LIGHTS[state.light] ?? live.body.kind;
    this.#longest = Math.max(this.#longest, Math.hypot(state.x - live.from.x, state.y - live.from.y));
    this.#moving.push(live);
  }
}
