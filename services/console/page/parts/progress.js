// How far a batch has got.

import { element } from "../dom.js";
import { counted } from "../format.js";
import { state } from "./fields.js";

/** @param {BatchStatus} status */
export function batchProgress({ items, done, failed, running, waiting }) {
  /** @type {[number, string, string][]} */
  const parts = [
    [done, "done", "good"],
    [failed, "failed", "bad"],
    [running, "running", "busy"],
    [waiting, "waiting", "idle"],
  ];
  const pieces = parts.flatMap(([count, , tone]) => {
    const piece = element("i", tone);
    piece.style.flexGrow = `${count}`;
    return count ? [piece] : [];
  });
  const legend = parts.map(([count, word, tone]) => state(tone, `${count.toLocaleString("en")} ${word}`));
  return element(
    "div",
    "progress",
    element("div", "pieces", ...pieces),
    element("div", "legend", ...legend, element("span", "muted", `of ${counted(items, "item")}`)),
  );
}
