// The frame of the page: which view is open, and the state of the connection.

import { currentView } from "./address.js";
import { call } from "./connection.js";
import { element, fill, refill } from "./dom.js";
import { fleet, onFleet, watchFleet } from "./fleet.js";
import { sentence } from "./format.js";
import { listenForKeys, showKeys } from "./keys.js";
import { notice } from "./parts/notice.js";
import { untilDone } from "./retry.js";
import { nextTheme } from "./theme.js";
import { batchView } from "./views/batch.js";
import { batchesView } from "./views/batches.js";
import { fleetView } from "./views/fleet.js";
import { historyView } from "./views/history.js";
import { recordingView } from "./views/recording.js";
import { recordingsView } from "./views/recordings.js";
import { serverView } from "./views/server.js";

/** @typedef {(visit: Visit) => HTMLElement} View */

/** @type {Map<string, {title: string, all: View, one: View}>} In the order of the navigation. */
const VIEWS = new Map([
  ["servers", { title: "Fleet", all: fleetView, one: serverView }],
  ["recordings", { title: "Recordings", all: recordingsView, one: recordingView }],
  ["history", { title: "History", all: historyView, one: historyView }],
  ["batches", { title: "Batches", all: batchesView, one: batchView }],
]);

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
let visit = new AbortController();
let daemonAddress = "";

function openView() {
  visit.abort();
  visit = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { view, id } = currentView();
  const found = VIEWS.get(view || "servers");
  const make = (id ? found?.one : found?.all) ?? missingView;
  document.title = [id, found?.title, "carlad"].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.textContent === found?.title ? "page" : null;
  }
  watchFleet(make === fleetView);
  fill(find("main"), make({ id, signal: visit.signal }));
  find("main").focus();
}

function missingView() {
  return notice("There is no such view", "Choose one at the top of the page.");
}

/** @param {import("./connection.js").Failure} failure */
function explain({ reason, message }) {
  switch (reason) {
    case "CONSOLE_UNREACHABLE":
      return ["The console does not answer.", "Check that 'carlad console' and any SSH tunnel still run."];
    case "CONSOLE_REFUSED":
      return ["The console refuses this page.", `${message} It has a new one after each start.`];
    case "DAEMON_UNREACHABLE":
    case "SHUTTING_DOWN":
      return [
        `No daemon answers at ${daemonAddress || "its address"}.`,
        "Start 'carlad serve' there, or give the console another --addr.",
      ];
    case "BAD_CREDENTIALS":
      return [
        "The daemon refuses the console's credentials.",
        "Start 'carlad console' with the right CARLAD_TOKEN, or with the certificates that the daemon wants.",
      ];
    default:
      return ["The daemon refuses the console.", sentence(message)];
  }
}

function showConnection() {
  const { failure, daemon, readOnly, isLoaded } = fleet;
  const [problem, advice] = failure ? explain(failure) : [];
  document.body.classList.toggle("stale", failure !== undefined);
  refill(find("#connection"), [problem, advice], () => [
    problem && element("strong", {}, problem),
    problem && ` ${advice} This page keeps trying.`,
  ]);
  const tone = failure ? "bad" : isLoaded ? "good" : "idle";
  refill(find("#daemon"), [tone, daemon, daemonAddress, readOnly], () => [
    readOnly && element("span", "tag", "View only"),
    element("span", { className: `state ${tone}`, title: daemonAddress }, daemon || daemonAddress),
  ]);
}

/** @param {AbortSignal} signal */
async function learnAddress(signal) {
  ({ daemonAddress } = await call("GetConsole", {}, signal));
  showConnection();
}

find("#theme").onclick = nextTheme;
find("#keys").onclick = showKeys;
listenForKeys();
// A file that is dropped beside its target would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", openView);
onFleet(undefined, showConnection);
untilDone(new AbortController().signal, learnAddress, () => {});
openView();
