// One recording from above, at any moment. It needs no simulator.

import { call, collect } from "../connection.js";
import { button, element, fill, setText } from "../dom.js";
import { fleet, onFleet, whyReadOnly } from "../fleet.js";
import { clock, counted, duration, sentence } from "../format.js";
import { WorldMap } from "../map/map.js";
import { RecordedWorld } from "../map/recorded-world.js";
import { Roads } from "../map/roads.js";
import { viewHeader } from "../parts/fields.js";
import { LongList } from "../parts/long-list.js";
import { failed, loading } from "../parts/notice.js";
import { untilDone } from "../retry.js";
import { askWhereToPlay } from "./recording/play.js";
import { timeline } from "./recording/timeline.js";

const SCENERY = 4294967295;
/** How many vehicles are checked against the roads. */
const SAMPLE = 30;

/** @param {Visit} visit */
export function recordingView({ id, signal }) {
  const [facts, actions] = [element("span", "facts"), element("span", "actions")];
  const body = element("div", "recording", loading("the recording"));
  /** @param {AbortSignal} attempt */
  const read = async (attempt) => {
    const recording = await call("GetRecording", { name: id }, attempt);
    const [actors, contacts] = await Promise.all([
      collect("QuerySelectedActors", { name: id }, attempt),
      collect("QueryCollisions", { name: id }, attempt),
    ]);
    const lives = actors.flatMap((reply) => reply.lives);
    const count = (/** @type {string} */ kind) =>
      counted(lives.filter((it) => it.actor?.kind === kind.toUpperCase()).length, kind);
    const parts = [recording.map, duration(recording.durationSeconds), count("vehicle"), count("walker")];
    setText(facts, [...parts, ...(recording.cutOff ? ["cut off"] : [])].join(" · "));
    const { stage, time } = scrubber(
      recording,
      lives,
      contacts.flatMap((reply) => reply.collisions),
      signal,
    );
    const play = button("Play on a server", () => askWhereToPlay(recording, time()), {
      className: "primary",
    });
    onFleet(signal, () => Object.assign(play, { title: whyReadOnly(), disabled: fleet.readOnly }));
    fill(actions, play);
    fill(body, stage);
  };
  untilDone(signal, read, (failure) => fill(body, failed("this recording", failure)));
  return element(
    "div",
    "view",
    viewHeader(["Recordings", "#/recordings"], id, facts, element("span", "gap"), actions),
    body,
  );
}

/**
 * @param {v1.Recording} recording
 * @param {v1.RecordedLife[]} lives
 * @param {v1.RecordedCollision[]} collisions
 * @param {AbortSignal} signal
 */
function scrubber(recording, lives, collisions, signal) {
  let roadsNote = "";
  const changed = () => {
    map.setNote(world.failure ? `The poses cannot be read. ${sentence(world.failure.message)}` : roadsNote);
    map.redraw();
  };
  const world = new RecordedWorld(recording, lives, collisions, signal, changed);
  const map = new WorldMap(world, signal, true);
  const line = timeline(world, () => map.redraw(), signal);

  /** @param {AbortSignal} attempt */
  const readRoads = async (attempt) => {
    const roads = await Roads.read({ map: recording.map }, attempt);
    const fits = carriesMost(roads, lives);
    map.setRoads(fits ? roads : undefined);
    roadsNote = fits
      ? ""
      : `No roads are shown: this daemon's ${recording.map} is not the town that these vehicles drive in.`;
    changed();
  };
  untilDone(signal, readRoads, (failure) => {
    roadsNote = failure.isDisconnection ? "" : sentence(failure.message);
    changed();
  });

  /** @param {v1.RecordedCollision} collision */
  const show = ({ timeSeconds, location }) => {
    if (location) map.lookAt(location.x, location.y);
    line.seek(timeSeconds);
  };
  const column = element("div", "column", map.root, line.root);
  return {
    stage: element("div", "stage", column, collisionList(collisions, show, signal)),
    time: () => world.time,
  };
}

/**
 * Whether most vehicles start and end on these roads. A stand-in may serve a town of its own under any name.
 * @param {Roads} roads
 * @param {v1.RecordedLife[]} lives
 */
function carriesMost(roads, lives) {
  const vehicles = lives.filter((life) => life.actor?.kind === "VEHICLE").slice(0, SAMPLE);
  const places = vehicles.flatMap((life) =>
    [life.firstPose, life.lastPose].flatMap((pose) => pose?.location ?? []),
  );
  return places.filter(({ x, y }) => roads.isOnRoad(x, y)).length >= places.length * 0.6;
}

/**
 * @param {v1.RecordedCollision[]} collisions
 * @param {(collision: v1.RecordedCollision) => void} show
 * @param {AbortSignal} signal
 */
function collisionList(collisions, show, signal) {
  /** @param {v1.RecordedActor | undefined} actor */
  const name = (actor) => {
    if (!actor || actor.id === SCENERY) return "scenery";
    return `${actor.role === "hero" ? "hero" : actor.blueprint.split(".")[0]} ${actor.id}`;
  };
  /** @param {number} index */
  const row = (index) => {
    const { timeSeconds, actor, other } = collisions[index];
    const properties = { className: "row collision", title: `${actor?.blueprint}\n${other?.blueprint}` };
    const root = button("", () => show(collisions[index]), properties);
    fill(
      root,
      element("span", "time", clock(timeSeconds)),
      element("span", "clip", `${name(actor)} hit ${name(other)}`),
    );
    return { root };
  };
  const list = new LongList("Collisions", (index) => index, row, signal);
  list.show([...collisions.keys()]);
  const none = element(
    "p",
    "muted pad",
    "CARLA records a collision only for an actor that has a collision sensor.",
  );
  const title = element(
    "h2",
    "pad",
    collisions.length ? counted(collisions.length, "collision") : "No collisions",
  );
  return element("aside", "collisions", title, collisions.length ? list.root : none);
}
