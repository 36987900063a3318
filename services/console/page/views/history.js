// The generations, leases and runs that have ended: a list, and beside it one entry with its log.

import { addressOf, parameter, setParameter } from "../address.js";
import { call, stream } from "../connection.js";
import { button, element, fill, keyedList, option, refill } from "../dom.js";
import { duration, idOf, moment, sentence, words } from "../format.js";
import { labelled } from "../parts/dialog.js";
import { diagnosisPanel, fields, state, viewHeader } from "../parts/fields.js";
import { Log, MOST_LINES } from "../parts/log.js";
import { failed, loading, notice } from "../parts/notice.js";
import { poll, restarter, untilDone } from "../retry.js";

const PAGE = 50;

/** @param {Visit} visit */
export function historyView({ id, signal }) {
  const server = element("input", {
    type: "search",
    placeholder: "Server or pool",
    ariaLabel: "Server or pool",
    value: parameter("server"),
  });
  const kinds = { "": "Everything", GENERATION: "Servers", LEASE: "Leases", RUN: "Runs" };
  const kind = element("select", { ariaLabel: "Kind" }, ...Object.entries(kinds).map((it) => option(...it)));
  kind.value = parameter("kind") in kinds ? parameter("kind") : "";
  const onlyFailed = element("input", { type: "checkbox", checked: !parameter("all") });
  const [rows, rest, detail] = [element("div"), element("div"), element("section", "detail")];
  const [onQuery, onChoice] = [restarter(signal), restarter(signal)];
  let [chosen, size] = [id, PAGE];
  /** @type {v1.HistoryEntry[]} */
  let entries = [];

  /** @param {string} next */
  const choose = (next) => {
    chosen = next;
    showRows(entries);
    onChoice(next, (reading) => fill(detail, next && entryDetail(next, reading)));
  };
  /** @param {v1.HistoryEntry} entry */
  const row = (entry) => {
    const root = entryLink(entry);
    root.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      // The list keeps its place, which opening the view anew would lose.
      event.preventDefault();
      history.pushState(null, "", root.href);
      choose(idOf(entry.name));
    };
    const update = () => {
      root.href = addressOf("history", idOf(entry.name), {
        ...(server.value && { server: server.value }),
        ...(kind.value && { kind: kind.value }),
        ...(!onlyFailed.checked && { all: "1" }),
      });
      root.ariaCurrent = `${idOf(entry.name) === chosen}`;
    };
    return { root, update };
  };
  const showRows = keyedList(rows, (entry) => entry.name, row);

  /** @param {AbortSignal} attempt */
  const read = async (attempt) => {
    const [found, query] = [
      /** @type {v1.HistoryEntry[]} */ ([]),
      {
        server: server.value.trim(),
        failed: onlyFailed.checked,
        kind: /** @type {v1.HistoryEntry_Kind} */ (kind.value || "KIND_UNSPECIFIED"),
      },
    ];
    let pageToken = "";
    do {
      const page = await call("ListHistory", { ...query, pageSize: size - found.length, pageToken }, attempt);
      found.push(...page.entries);
      pageToken = page.nextPageToken;
    } while (pageToken && found.length < size);
    entries = found;
    choose(chosen || idOf(entries[0]?.name ?? ""));
    refill(rest, [query, entries.length === 0, pageToken !== ""], () => [
      entries.length === 0 && explainEmpty(query),
      pageToken && button("Show older ones", () => ask(size + PAGE), { className: "more" }),
    ]);
  };
  const ask = (wanted = PAGE) => {
    size = wanted;
    setParameter("server", server.value.trim());
    setParameter("kind", kind.value);
    setParameter("all", onlyFailed.checked ? "" : "1");
    onQuery(`${server.value} ${kind.value} ${onlyFailed.checked} ${size}`, (asking) =>
      poll(asking, 3000, read, (failure) =>
        refill(rest, failure.message, () => [failed("the history", failure)]),
      ),
    );
  };
  server.oninput = kind.onchange = onlyFailed.onchange = () => ask();
  fill(rest, loading("the history"));
  choose(id);
  ask();
  const header = viewHeader(
    undefined,
    "History",
    element("span", "gap"),
    labelled("Only failures", onlyFailed),
    kind,
    server,
  );
  return element("div", "view", header, element("div", "split", element("div", "list", rows, rest), detail));
}

/** @param {{server: string, failed: boolean}} query */
function explainEmpty({ server, failed }) {
  if (server)
    return notice(`Nothing on ${server}`, "Give a server's or a pool's whole name, or clear the field.");
  if (failed) return notice("Nothing has failed", "Untick “Only failures” to see all that has ended.");
  return notice(
    "Nothing has ended yet",
    "Servers, leases and runs show here when they end, with their logs.",
  );
}

/** @param {v1.HistoryEntry} entry */
function outcome({ failed, outcome, diagnosis }) {
  return state(failed ? "bad" : "idle", words(failed && diagnosis ? diagnosis.cause : outcome));
}

/** @param {v1.HistoryEntry} entry */
function subject({ kind, server, generation, holder, lease, command }) {
  if (kind === "RUN") return `Run of ${command.join(" ")}`;
  return kind === "LEASE"
    ? `Lease of ${holder || lease} on ${idOf(server)}`
    : `Server ${idOf(server)}, generation ${generation}`;
}

/** @param {v1.HistoryEntry} entry */
function entryLink(entry) {
  const first = element("span", "between", outcome(entry), element("span", "muted", moment(entry.endTime)));
  return element("a", "row entry", first, element("span", "clip muted", subject(entry)));
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
function entryDetail(name, signal) {
  const [about, log] = [element("div", "about", loading("the entry")), new Log(signal)];
  log.root.hidden = true;
  /** @param {AbortSignal} attempt */
  const read = async (attempt) => {
    const entry = await call("GetHistoryEntry", { name }, attempt);
    fill(about, ...describe(entry));
    log.root.hidden = false;
    log.clear(entry.logPath ? "The simulator printed nothing." : "No log is kept with this entry.");
    if (entry.logPath)
      await stream("StreamHistoryLog", { name, tailLines: MOST_LINES }, attempt, (more) => log.add(more));
  };
  untilDone(signal, read, (failure) =>
    log.root.hidden ? fill(about, failed("this entry", failure)) : log.explain(sentence(failure.message)),
  );
  return element("div", "column", about, log.root);
}

/** @param {v1.HistoryEntry} entry */
function describe(entry) {
  const { detail, diagnosis, startTime = "", endTime = "", attempts, exitStatus } = entry;
  const isSaidBelow = diagnosis && detail.includes(diagnosis.summary);
  const outcomeText = !isSaidBelow && [words(entry.outcome), sentence(detail)].filter(Boolean).join(". ");
  /** @param {v1.Attempt} attempt */
  const line = ({ number, outcome, detail, historyEntry }) => {
    const link =
      historyEntry &&
      element("a", { href: addressOf("history", idOf(historyEntry), { all: "1" }) }, "Its log");
    return element("div", {}, `${number}. ${words(outcome)}. ${sentence(detail)} `, link);
  };
  return [
    element("h2", { className: "clip", title: subject(entry) }, subject(entry)),
    fields([
      ["Outcome", outcomeText],
      [
        "Ended",
        startTime &&
          `${moment(endTime)}, after ${duration(Math.max(0, Date.parse(endTime) - Date.parse(startTime)) / 1000)}`,
      ],
      [
        "Where",
        [idOf(entry.server), entry.map, entry.pool && `pool ${entry.pool}`].filter(Boolean).join(" · "),
      ],
      ["Entry", idOf(entry.name)],
      ["Exit status", exitStatus?.toString()],
      ["Attempts", attempts.length > 1 && element("div", {}, ...attempts.map(line))],
    ]),
    diagnosis && diagnosisPanel(diagnosis, false),
  ];
}
