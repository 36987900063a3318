// Starts, restarts and stops servers. Each asks first, and names whom it affects.

import { call, Failure } from "../connection.js";
import { button, element, option, refill } from "../dom.js";
import { fleet, hasEnded, holderOf, onFleet, whyReadOnly } from "../fleet.js";
import { counted, idOf, moment } from "../format.js";
import { labelled, showDialog } from "./dialog.js";

/**
 * The leases that a change would end, kept up to date.
 * @param {HTMLElement} parent
 * @param {string} name
 */
export function showAffected(parent, name) {
  const leases = fleet.servers.get(name)?.leases ?? [];
  /** @param {v1.Lease} lease */
  const line = (lease) => {
    const terms = ` ${lease.exclusive ? "exclusive" : "shared"}, since ${moment(lease.createTime)}`;
    return element("li", {}, element("strong", {}, holderOf(lease)), element("span", "muted", terms));
  };
  refill(parent, leases, () => [
    element(
      "p",
      {},
      leases.length
        ? `This ends ${counted(leases.length, "lease")}. These lose their actors and sensors:`
        : "Nobody holds a lease on it.",
    ),
    leases.length > 0 && element("ul", {}, ...leases.map(line)),
    element(
      "p",
      "muted",
      "Programs that use it through a plain carla.Client are affected too. carlad cannot tell whether any is connected.",
    ),
  ]);
}

/**
 * Leaves a server alone that was started anew after the question. The daemon checks the generation,
 * but one that is deleted and started again has the same.
 * @param {v1.Server} asked
 * @param {() => Promise<unknown>} run
 */
function ifSame({ name, startTime }, run) {
  return async () => {
    if (fleet.servers.get(name)?.server.startTime === startTime) return run();
    const message = `${idOf(name)} has a new generation, or is gone; close this, and decide anew`;
    throw new Failure({ reason: "", message });
  };
}

/**
 * @param {"Stop" | "Restart"} verb
 * @param {v1.Server} server
 */
function confirmEnd(verb, server) {
  const { name, generation, attached } = server;
  const affected = element("div");
  const run = () =>
    verb === "Stop"
      ? call("StopServer", { name, generation })
      : call("RestartServer", { name, generation, noWait: true });
  const note = attached && element("p", {}, "carlad did not start this simulator, so it goes on running.");
  const signal = showDialog(`${verb} ${idOf(name)}?`, [affected, note], {
    label: verb,
    run: ifSame(server, run),
    isDanger: true,
  });
  onFleet(signal, () => showAffected(affected, name));
}

/** @param {v1.Server} server */
function confirmStart(server) {
  const { name, generation } = server;
  const text = element(
    "p",
    {},
    "It starts with the options that it had. It has ended, so nobody is affected.",
  );
  const run = () => call("RestartServer", { name, generation, noWait: true });
  showDialog(`Start ${idOf(name)}?`, [text], { label: "Start", run: ifSame(server, run) });
}

/** @param {v1.Server} server */
function confirmDelete(server) {
  const { name, generation } = server;
  const text = element("p", {}, "carlad forgets it and its logs. Its entries in the history stay.");
  const run = async () => {
    // This fails if someone has started it meanwhile.
    await call("StopServer", { name, generation });
    await call("DeleteServer", { name });
  };
  showDialog(`Delete ${idOf(name)}?`, [text], { label: "Delete", run: ifSame(server, run), isDanger: true });
}

/**
 * Shows the buttons that suit a server's state.
 * @param {HTMLElement} parent
 * @param {v1.Server} server
 */
export function showActions(parent, server) {
  const title = whyReadOnly() || (server.pool && "Its pool starts and stops it.");
  const isOver = hasEnded(server) && !server.restartTime;
  /** @type {(label: string, act: (server: v1.Server) => void) => HTMLElement} */
  const action = (label, act) => {
    const properties = { title, disabled: title !== "", ariaLabel: `${label} ${idOf(server.name)}` };
    return button(label, () => act(fleet.servers.get(server.name)?.server ?? server), properties);
  };
  refill(parent, [title, isOver, server.attached], () =>
    isOver
      ? [!server.attached && action("Start", confirmStart), action("Delete", confirmDelete)]
      : [
          !server.attached && action("Restart", (it) => confirmEnd("Restart", it)),
          action("Stop", (it) => confirmEnd("Stop", it)),
        ],
  );
}

export function askForNewServer() {
  const name = element("input", { required: true, placeholder: "sim", maxLength: 63 });
  const source = element(
    "select",
    {},
    option("", "CARLA"),
    option("standin", "The stand-in, which is not CARLA"),
  );
  const install = element("input", { placeholder: "The daemon's first" });
  const map = element("input", { placeholder: "The build's default" });
  const gpu = element("input", { type: "number", min: "0", placeholder: "Any" });
  const [ros, restarts] = [0, 1].map(() => element("input", { type: "checkbox" }));
  source.onchange = () => {
    install.disabled = gpu.disabled = source.value !== "";
  };
  const shapes = [...fleet.servers.values()].flatMap((entry) => entry.server.install?.shape ?? []);
  source.value = shapes.length > 0 && shapes.every((shape) => shape === "STANDIN") ? "standin" : "";
  source.dispatchEvent(new Event("change"));
  const run = () => {
    const carla = {
      install: install.value.trim() || undefined,
      gpu: gpu.value ? gpu.valueAsNumber : undefined,
    };
    /** @type {Sparse<v1.LaunchSpec>} */
    const spec = {
      ...(source.value ? { standin: {} } : carla),
      map: map.value.trim(),
      ros: ros.checked ? {} : undefined,
      restartPolicy: restarts.checked ? { when: "ON_FAILURE" } : undefined,
    };
    return call("StartServer", { serverId: name.value.trim(), spec, noWait: true });
  };
  const controls = { Name: name, Simulator: source, Install: install, Map: map, GPU: gpu };
  const all = { ...controls, "Publish ROS 2 topics": ros, "Restart it after a crash": restarts };
  showDialog(
    "Start a server",
    Object.entries(all).map((it) => labelled(...it)),
    { label: "Start", run },
  );
}
