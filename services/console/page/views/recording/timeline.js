// A recording's timeline, with its collisions marked. The moment is in the address.

import { parameter, setParameter } from "../../address.js";
import { button, element, setText } from "../../dom.js";
import { clock } from "../../format.js";
import { speedChoice } from "../../parts/speed.js";

/** Collisions closer than this part of the whole share a mark. */
const MARK_SPACING = 1 / 400;
/** In milliseconds. Browsers limit how often a page may change its address. */
const ADDRESS_DELAY = 200;

/**
 * @param {import("../../map/recorded-world.js").RecordedWorld} world
 * @param {() => void} changed
 * @param {AbortSignal} signal
 */
export function timeline(world, changed, signal) {
  const { duration, collisions } = world;
  const slider = element("input", { type: "range", max: `${duration}`, step: "any", ariaLabel: "Time" });
  const [time, speed] = [element("span", "time"), speedChoice()];
  const toggle = button("Play", () => setPlaying(!isPlaying), { className: "toggle" });
  let [isPlaying, nextFrame, addressTimer] = [false, 0, 0];

  /** @param {number} seconds */
  const seek = (seconds) => {
    world.time = Math.min(duration, Math.max(0, seconds));
    Object.assign(slider, { value: `${world.time}`, ariaValueText: clock(world.time) });
    setText(time, `${clock(world.time)} / ${clock(duration)}`);
    clearTimeout(addressTimer);
    const keep = () =>
      signal.aborted || setParameter("t", world.time ? `${Number(world.time.toFixed(2))}` : "");
    addressTimer = setTimeout(keep, ADDRESS_DELAY);
    changed();
  };
  /** @param {number} last */
  const advance = (last) => {
    nextFrame = requestAnimationFrame((now) => {
      const seconds = Math.min(0.25, Math.max(0, now - last) / 1000);
      if (world.isLoaded) seek(world.time + seconds * Number(speed.value));
      if (world.time >= duration || signal.aborted) setPlaying(false);
      else advance(now);
    });
  };
  /** @param {boolean} plays */
  const setPlaying = (plays) => {
    isPlaying = plays;
    setText(toggle, plays ? "Pause" : "Play");
    cancelAnimationFrame(nextFrame);
    if (plays && world.time >= duration) seek(0);
    if (plays) advance(performance.now());
  };
  slider.oninput = () => seek(slider.valueAsNumber);
  slider.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) seek(world.time + step * (event.shiftKey ? 5 : 0.1));
    else if (event.key === " ") setPlaying(!isPlaying);
    else return;
    event.preventDefault();
  };
  seek(Number(parameter("t")) || 0);

  const places = new Set(collisions.map((it) => Math.round(it.timeSeconds / (duration || 1) / MARK_SPACING)));
  const marks = [...places].map((place) => {
    const mark = element("i");
    mark.style.left = `${place * MARK_SPACING * 100}%`;
    return mark;
  });
  const track = element("div", "track", element("div", "marks", ...marks), slider);
  return { root: element("div", "timeline", toggle, speed, time, track), seek };
}
