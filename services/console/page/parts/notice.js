// What stands in place of content that is empty, loading or refused.

import { element } from "../dom.js";
import { sentence } from "../format.js";

/**
 * @param {string} title
 * @param {import("../dom.js").Child[]} advice Strings become paragraphs.
 */
export function notice(title, ...advice) {
  const lines = advice.map((it) => (typeof it === "string" && it ? element("p", {}, it) : it));
  return element("div", "notice", element("h2", {}, title), ...lines);
}

/** @param {string} what */
export function loading(what) {
  return element("div", { className: "notice loading", role: "status" }, `Loading ${what}…`);
}

/**
 * @param {string} what
 * @param {import("../connection.js").Failure} failure
 */
export function failed(what, failure) {
  if (failure.isDisconnection)
    return notice("Not connected", `This shows ${what} once the connection is back.`);
  return notice(`Cannot show ${what}`, sentence(failure.message));
}

/** @param {string} text */
export function command(text) {
  // A line may break between words, but not after the hyphens of a flag.
  const words = text.split(" ").flatMap((word) => [" ", element("span", {}, word)]);
  return element("code", "command", ...words.slice(1));
}
