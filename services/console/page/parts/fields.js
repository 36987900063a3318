// Small displays that several views share.

import { addressOf } from "../address.js";
import { element } from "../dom.js";
import { idOf, moment, sentence, words } from "../format.js";

/** @typedef {import("../dom.js").Child} Child */

/**
 * Labels with their values, without those that have none.
 * @param {[Child, Child][]} pairs
 */
export function fields(pairs) {
  const given = pairs.filter(([, value]) => value);
  return element(
    "dl",
    {},
    ...given.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]),
  );
}

/** @type {Record<v1.Server_State, string>} */
const TONES = {
  STATE_UNSPECIFIED: "idle",
  STARTING: "busy",
  WAITING_FOR_ROS: "busy",
  READY: "good",
  DEGRADED: "warn",
  UNRESPONSIVE: "warn",
  STOPPING: "busy",
  STOPPED: "idle",
  FAILED: "bad",
};

/**
 * @param {string} tone
 * @param {string} text
 */
export function state(tone, text, title = "") {
  return element("span", { className: `state ${tone}`, title }, text);
}

/** @param {v1.Server} server */
export function serverState(server) {
  return state(TONES[server.state], words(server.state), server.stateDetail);
}

/** @param {v1.RosStatus} ros */
export function rosState({ condition, message }) {
  const isReady = ["PUBLISHING", "WAITING_FOR_TICK", "CLOCK_ONLY"].includes(condition);
  return state(isReady ? "good" : condition === "PROBING" ? "busy" : "warn", words(condition), message);
}

/** @param {v1.Server} server */
export function standinTag(server) {
  const title = "A test double that speaks CARLA's protocols. It is not CARLA.";
  return server.install?.shape === "STANDIN" && element("span", { className: "tag", title }, "stand-in");
}

/**
 * A failure's cause, remedy and evidence.
 * @param {v1.Diagnosis} diagnosis
 * @param {boolean} linksHistory
 */
export function diagnosisPanel(diagnosis, linksHistory) {
  const { cause, summary, remedy, evidence, warnings, exitStatus, historyEntry, generation, time } =
    diagnosis;
  const facts = [
    cause,
    diagnosis.retryable ? "a retry can help" : "a retry will not help",
    moment(time),
    `generation ${generation}`,
    exitStatus === undefined ? "" : `exit status ${exitStatus}`,
  ];
  const href = addressOf("history", idOf(historyEntry));
  return element(
    "section",
    { className: "diagnosis", ariaLabel: "Failure" },
    element(
      "header",
      {},
      element("h2", {}, words(cause)),
      element("span", "muted", facts.filter(Boolean).join(" · ")),
      linksHistory && historyEntry && element("a", { href }, "Its whole log"),
    ),
    fields([
      ["Cause", sentence(summary)],
      ["Remedy", sentence(remedy)],
      ["Warnings", warnings.map(sentence).join(" ")],
      ["Evidence", evidence.length > 0 && element("pre", { tabIndex: 0 }, evidence.join("\n"))],
    ]),
  );
}

/**
 * The bar at the top of a view.
 * @param {[label: string, href: string] | undefined} parent
 * @param {string} title
 * @param {Child[]} rest
 */
export function viewHeader(parent, title, ...rest) {
  const back = parent && element("a", { className: "parent", href: parent[1] }, parent[0]);
  return element("header", "bar", back, element("h1", { title }, title), ...rest);
}
