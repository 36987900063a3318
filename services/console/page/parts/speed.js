// The choice of a speed, for a timeline and for a replay.

import { element, option } from "../dom.js";

export function speedChoice() {
  const choices = ["0.25", "0.5", "1", "2", "4", "8"].map((it) => option(it, `${it}×`));
  return Object.assign(element("select", { ariaLabel: "Speed" }, ...choices), { value: "1" });
}
