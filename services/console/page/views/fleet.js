// Every server and pool, live.

import { addressOf, parameter, setParameter } from "../address.js";
import { button, element, keyedList, refill, setText, table } from "../dom.js";
import { fleet, holderOf, onFleet, sortedServers, whyReadOnly } from "../fleet.js";
import { bytes, counted, frameRate, idOf, sentence, words } from "../format.js";
import { rosState, serverState, standinTag, state, viewHeader } from "../parts/fields.js";
import { command, failed, loading, notice } from "../parts/notice.js";
import { askForNewServer, showActions } from "../parts/server-actions.js";

/** @typedef {import("../fleet.js").Entry} Entry */

const HEADINGS = ["Server", "State", "Map", "Holder", "GPU", "#Memory", "#Frame rate", "ROS 2", "#Actions"];
/** A daemon may list thousands that have stopped. */
const MOST_ROWS = 300;

/** @param {Visit} visit */
export function fleetView({ signal }) {
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter servers" });
  const start = button("Start a server", askForNewServer, { className: "primary" });
  const [summary, pools, rest] = [element("span", "muted"), element("div", "pools"), element("div")];
  const rows = element("tbody");
  const list = element("div", "card fleet", table(HEADINGS, rows));
  const showRows = keyedList(rows, (/** @type {Entry} */ entry) => entry.server.name, serverRow);

  const update = () => {
    const all = sortedServers();
    const wanted = all.filter((entry) => searchText(entry).includes(filter.value.trim().toLowerCase()));
    setText(summary, fleet.isLoaded ? summarise(all) : "");
    Object.assign(start, {
      title: whyReadOnly(),
      disabled: fleet.readOnly || !fleet.isLoaded || fleet.failure !== undefined,
    });
    refill(pools, fleet.pools, () => fleet.pools.map(poolCard));
    showRows(wanted.slice(0, MOST_ROWS));
    list.hidden = wanted.length === 0;
    refill(rest, [fleet.isLoaded, fleet.failure?.reason, all.length, wanted.length], () => [
      explain(all, wanted),
    ]);
  };
  filter.value = parameter("filter");
  filter.oninput = () => {
    setParameter("filter", filter.value);
    update();
  };
  onFleet(signal, update);
  const header = viewHeader(undefined, "Fleet", summary, element("span", "gap"), filter, start);
  return element("div", "view", header, element("div", "page", pools, list, rest));
}

/**
 * @param {Entry[]} all
 * @param {Entry[]} wanted
 */
function explain(all, wanted) {
  if (!fleet.isLoaded) return fleet.failure ? failed("the servers", fleet.failure) : loading("the servers");
  if (all.length === 0) {
    return notice(
      "No server runs yet",
      "Start one with the button above, or from a terminal:",
      command("carlad server start sim"),
    );
  }
  if (wanted.length === 0)
    return notice("No server matches", "The filter looks at names, states, maps, holders and pools.");
  return (
    wanted.length > MOST_ROWS &&
    element("p", "muted", `${wanted.length - MOST_ROWS} more. Filter to find one.`)
  );
}

/** @param {Entry} entry */
function searchText({ server, leases }) {
  return [idOf(server.name), server.state, server.map, server.pool, ...leases.map(holderOf)]
    .join("\n")
    .toLowerCase();
}

/** @param {Entry[]} all */
function summarise(all) {
  const count = (/** @type {string} */ wanted) => all.filter((it) => it.server.state === wanted).length;
  const parts = {
    ready: count("READY"),
    held: all.filter((entry) => entry.leases.length > 0).length,
    degraded: count("DEGRADED"),
    unresponsive: count("UNRESPONSIVE"),
    failed: count("FAILED"),
  };
  const given = Object.entries(parts).flatMap(([word, number]) => (number ? [`${number} ${word}`] : []));
  return [counted(all.length, "server"), ...given].join(" · ");
}

/** @param {v1.Pool} pool */
function poolCard({ name, size, freeCount, leasedCount, waitingCount, detail, cannotStart }) {
  /** @type {(count: number, label: string, tone?: string) => HTMLElement} */
  const figure = (count, label, tone = "") =>
    element("div", `figure ${count ? tone : ""}`, element("b", {}, `${count}`), ` ${label}`);
  return element(
    "section",
    { className: "card pool", ariaLabel: `Pool ${name}` },
    element("h2", {}, element("span", "muted", "Pool "), name),
    element(
      "div",
      "figures",
      figure(freeCount, "free"),
      figure(leasedCount, "leased"),
      figure(waitingCount, "waiting", "warn"),
      figure(size, "in all"),
    ),
    cannotStart && state("bad", "None can start"),
    detail && element("p", "muted", sentence(detail)),
  );
}

/** @param {Entry} first */
function serverRow(first) {
  const classes = ["", "wide", "", "wide", "", "number", "number", "", "actions"];
  const cells = classes.map((className) => element("td", className));
  const [name, status, map, holder, gpu, memory, rate, ros, actions] = cells;
  const id = idOf(first.server.name);
  const link = element("a", { className: "name", href: addressOf("servers", id) }, id);
  /** @param {Entry} entry */
  const update = ({ server, leases, frameRateHz }) => {
    const why = server.state === "FAILED" && server.diagnosis ? words(server.diagnosis.cause) : "";
    const note = [why, server.restartTime && "will restart"].filter(Boolean).join(", ");
    refill(name, [server.install?.shape, server.attached], () => [
      link,
      standinTag(server),
      server.attached && element("span", "tag", "attached"),
    ]);
    refill(status, [server.state, server.stateDetail, note], () => [
      serverState(server),
      element("span", "muted", note && ` · ${note}`),
    ]);
    setText(map, server.map);
    holder.title = leases.map(holderOf).join("\n");
    refill(
      holder,
      leases.map((it) => [it.name, it.exclusive]),
      () => [
        leases[0]?.exclusive && element("span", "tag first", "exclusive"),
        leases.map(holderOf).join(", "),
      ],
    );
    const index = server.gpu?.index ?? server.gpu?.requestedIndex;
    setText(
      gpu,
      [index, Number(server.gpu?.memoryBytes) ? bytes(server.gpu?.memoryBytes ?? 0) : undefined]
        .filter((it) => it !== undefined)
        .join(" · "),
    );
    gpu.title = server.gpu?.name || server.gpu?.requestedName || "";
    setText(memory, server.usage ? bytes(server.usage.memoryBytes) : "");
    setText(rate, frameRate(frameRateHz));
    refill(ros, [server.ros?.condition], () => [server.ros && rosState(server.ros)]);
    showActions(actions, server);
  };
  return { root: element("tr", {}, ...cells), update };
}
