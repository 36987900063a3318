// The daemon's servers and pools, which all views share. Its watch also tells whether it answers.

import { stream } from "./connection.js";
import { restarter, untilDone } from "./retry.js";

/** @typedef {v1.FleetServer & {server: v1.Server}} Entry */

export const fleet = {
  /** @type {Map<string, Entry>} By name. */
  servers: new Map(),
  /** @type {v1.Pool[]} */
  pools: [],
  daemon: "",
  readOnly: false,
  isLoaded: false,
  /** @type {import("./connection.js").Failure | undefined} */
  failure: undefined,
};

const changes = new EventTarget();
const restart = restarter(new AbortController().signal);

/**
 * Calls the listener now and after each change.
 * @param {AbortSignal | undefined} signal
 * @param {() => void} listener
 */
export function onFleet(signal, listener) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

/** @param {boolean} frameRates True has the daemon subscribe to every world. */
export function watchFleet(frameRates) {
  /** @param {AbortSignal} signal */
  const watch = (signal) => {
    /** @type {Map<string, Entry>} */
    const servers = new Map();
    return stream("WatchFleet", { frameRates }, signal, (update) => {
      for (const { server, ...rest } of update.servers) {
        if (server) servers.set(server.name, { server, ...rest });
      }
      for (const name of update.deleted) servers.delete(name);
      if (update.more) return;
      const { pools, daemon, readOnly } = update;
      change({ servers, pools, daemon, readOnly, isLoaded: true, failure: undefined });
    });
  };
  restart(frameRates, (signal) => untilDone(signal, watch, (failure) => change({ failure })));
}

/** @param {Partial<typeof fleet>} news */
function change(news) {
  Object.assign(fleet, news);
  changes.dispatchEvent(new Event("change"));
}

const BY_NAME = new Intl.Collator("en", { numeric: true });

export function sortedServers() {
  return [...fleet.servers.values()].sort((a, b) => BY_NAME.compare(a.server.name, b.server.name));
}

/**
 * Whether its world answers.
 * @param {v1.Server} server
 */
export function answers(server) {
  return ["READY", "DEGRADED", "WAITING_FOR_ROS"].includes(server.state);
}

/** @param {v1.Server} server */
export function hasEnded(server) {
  return server.state === "STOPPED" || server.state === "FAILED";
}

/** @param {v1.Lease} lease */
export function holderOf(lease) {
  return lease.holder || lease.name;
}

/** Why this page may change nothing. Empty if it may. */
export function whyReadOnly() {
  return fleet.readOnly ? "This console's token may only look. Start it with the daemon's full token." : "";
}
