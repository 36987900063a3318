// A world's actors as a list. Choosing one has the map follow it.

import { element, setText } from "../../dom.js";
import { counted, words } from "../../format.js";
import { LongList } from "../../parts/long-list.js";

/** @typedef {import("../../map/live-world.js").LiveActor} LiveActor */

const HEADINGS = ["ID", "Blueprint", "Role", "x", "y", "Heading", "State"];
const ORDER = ["hero", "vehicle", "walker", "sensor"];
/** In milliseconds. Numbers that change faster cannot be read. */
const INTERVAL = 200;

/**
 * @param {import("../../map/live-world.js").LiveWorld} world
 * @param {import("../../map/map.js").WorldMap} map
 * @param {AbortSignal} signal
 */
export function actorList(world, map, signal) {
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter actors" });
  const summary = element("span", "muted");
  const empty = element("p", "muted pad");

  /** @param {LiveActor} first */
  const row = ({ actor: { id } }) => {
    const cells = HEADINGS.map(() => element("span"));
    const root = element("button", { type: "button", className: "row actor" }, ...cells);
    root.onclick = () => {
      const { body, actor } = world.actors.get(id) ?? {};
      const target = body ? id : (actor?.parentId ?? 0);
      map.follow(map.followed === target ? 0 : target);
      draw();
    };
    /** @param {LiveActor} live */
    const update = (live) => {
      for (const [index, text] of describe(live).entries()) setText(cells[index], text);
      root.ariaPressed = `${map.followed === id}`;
    };
    return { root, update };
  };
  const list = new LongList("Actors", (live) => live.actor.id, row, signal);

  let [timer, drawnAt] = [0, 0];
  const draw = () => {
    clearTimeout(timer);
    drawnAt = performance.now();
    const [all, wanted] = [[...world.actors.values()], filter.value.trim().toLowerCase()];
    const shown = all.filter(
      ({ actor }) =>
        !wanted ||
        `${actor.id} ${actor.blueprint} ${actor.attributes.role_name}`.toLowerCase().includes(wanted),
    );
    list.show(shown.sort((a, b) => rank(a) - rank(b) || a.actor.id - b.actor.id));
    const kinds = ["vehicle", "walker", "sensor"];
    const counts = kinds.map((kind) => all.filter(({ actor }) => actor.blueprint.startsWith(kind)).length);
    const others = counted(all.length - counts.reduce((sum, count) => sum + count), "other");
    setText(summary, [...kinds.map((kind, index) => counted(counts[index], kind)), others].join(", "));
    setText(
      empty,
      all.length
        ? "No actor has that id, blueprint or role."
        : "The actors show here once the world answers.",
    );
    empty.hidden = shown.length > 0;
  };
  filter.oninput = draw;
  const heading = element("div", "actor heading", ...HEADINGS.map((text) => element("span", {}, text)));
  return {
    root: element("section", "actors", element("div", "tools", filter, summary), heading, empty, list.root),
    update() {
      // With an update if it can, which saves a repaint. The timer is for the last one.
      if (performance.now() - drawnAt >= INTERVAL) return draw();
      clearTimeout(timer);
      timer = setTimeout(draw, 2 * INTERVAL);
    },
  };
}

/** @param {LiveActor} live */
function rank({ actor, body }) {
  const index = ORDER.indexOf(body?.kind ?? (actor.blueprint.startsWith("sensor.") ? "sensor" : ""));
  return index < 0 ? ORDER.length : index;
}

/** @param {LiveActor} live */
function describe({ actor, state }) {
  const names = [`${actor.id}`, actor.blueprint, actor.attributes.role_name ?? ""];
  if (!state) return [...names, "", "", "", ""];
  const [x, y, speed] = [state.x, state.y, state.speed].map((it) => Number(it).toFixed(1));
  const last = state.light === "STATE_UNSPECIFIED" ? `${speed} m/s` : words(state.light);
  return [...names, x, y, `${Math.round(state.yaw)}°`, last];
}
