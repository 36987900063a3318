// The keys that work in every view, and the list of all keys.

import { element } from "./dom.js";
import { showDialog } from "./parts/dialog.js";
import { fields } from "./parts/fields.js";
import { nextTheme } from "./theme.js";

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 4", "Fleet, Recordings, History, Batches"],
  ["/", "Search or filter"],
  ["↑ ↓", "Move through a list"],
  ["t", "Light or dark"],
  ["m", "Go to the map"],
  ["← ↑ → ↓", "On the map: pan"],
  ["+ − 0", "On the map: zoom in, zoom out, show everything"],
  ["f", "On the map: follow the hero, or stop following"],
  ["Space", "On a timeline: play or pause"],
  ["Esc", "Close a dialog"],
];

export function showKeys() {
  showDialog("Keys", [fields(KEYS.map(([key, does]) => [element("kbd", {}, key), does]))]);
}

/** @param {string} selector */
function focus(selector) {
  const all = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
  [...all].find((it) => it.offsetParent)?.focus();
}

/**
 * Moves to the first control of the next or the last row.
 * @param {Element} from
 * @param {boolean} down
 */
function moveInList(from, down) {
  const row = from.closest("tbody tr, .row");
  const next = row
    ? down
      ? row.nextElementSibling
      : row.previousElementSibling
    : from.querySelector("tbody tr");
  const control = next?.matches("a, button") ? next : next?.querySelector("a, button");
  if (control instanceof HTMLElement) control.focus();
  return Boolean(row ?? control);
}

/** @param {KeyboardEvent} event */
function handle({ key, target }) {
  const view = /^[1-4]$/.test(key) && document.querySelectorAll("nav a")[Number(key) - 1];
  if (view instanceof HTMLElement) view.click();
  else if (key === "/") focus("input[type=search]");
  else if (key === "m") focus(".map canvas");
  else if (key === "t") nextTheme();
  else if (key === "?") showKeys();
  else if (key === "ArrowDown" || key === "ArrowUp") {
    return target instanceof Element && moveInList(target, key === "ArrowDown");
  } else return false;
  return true;
}

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const typing = "dialog, select, input:not([type=range], [type=checkbox])";
    const isTyping = event.target instanceof Element && event.target.closest(typing);
    if (event.defaultPrevented || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (handle(event)) event.preventDefault();
  });
}
