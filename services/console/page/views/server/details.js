// What a server is, and who holds it.

import { addressOf } from "../../address.js";
import { element, refill } from "../../dom.js";
import { holderOf } from "../../fleet.js";
import { bytes, duration, idOf, moment, sentence } from "../../format.js";
import { fields, rosState } from "../../parts/fields.js";

/**
 * @param {HTMLElement} parent
 * @param {import("../../fleet.js").Entry} entry
 */
export function showDetails(parent, { server, leases }) {
  if (!parent.firstElementChild) parent.append(element("div"), element("div"));
  const [fixed, changing] = parent.children;
  const { endpoint, capabilities, install, usage, gpu, ros, warnings } = server;
  const href = addressOf("history", "", { server: idOf(server.name), all: "1" });
  const ports = [
    endpoint?.trafficManagerPort && `${endpoint.trafficManagerPort} for a Traffic Manager`,
    endpoint?.streamingPort && `${endpoint.streamingPort} for streams`,
  ];
  /** @type {[string, string | undefined][]} */
  const facts = [
    ["Address", endpoint && `${endpoint.host}:${endpoint.rpcPort}`],
    ["Other ports", ports.filter(Boolean).join(", ")],
    ["Version", capabilities?.version],
    ["Install", install?.root],
    ["Pool", server.pool],
    [
      "Started",
      `${moment(server.startTime)}, generation ${server.generation}${server.pid ? `, process ${server.pid}` : ""}`,
    ],
    ["Warnings", warnings.map(sentence).join(" ")],
  ];
  refill(fixed, facts, () => [
    fields([...facts, ["History", element("a", { href }, "What has ended on it")]]),
  ]);

  /** @param {v1.Lease} lease */
  const terms = (lease) => {
    const rights = [lease.exclusive ? "exclusive" : "shared", lease.ownsClock && "has the clock"].filter(
      Boolean,
    );
    return `${holderOf(lease)}: ${rights.join(", ")}, since ${moment(lease.createTime)}`;
  };
  const gpuMemory =
    gpu?.index !== undefined && `, ${bytes(gpu.memoryBytes)} of ${bytes(gpu.totalMemoryBytes)}`;
  refill(changing, [leases, usage, gpu, ros], () => [
    fields([
      [
        "Leases",
        element("div", {}, ...(leases.length ? leases.map((it) => element("div", {}, terms(it))) : ["None"])),
      ],
      ["Memory", usage && bytes(usage.memoryBytes)],
      ["Processor time", usage && duration(usage.cpuSeconds)],
      ["GPU", gpu && `${gpu.name || gpu.requestedName || gpu.requestedIndex}${gpuMemory || ""}`],
      [
        "ROS 2",
        ros && element("div", {}, rosState(ros), ` on domain ${ros.domainId}. ${sentence(ros.message)}`),
      ],
    ]),
  ]);
}
