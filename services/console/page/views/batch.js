// One batch: its progress, its failures by cause, and the logs of one item.

import { parameter, setParameter } from "../address.js";
import { call } from "../connection.js";
import { button, element, fill, keyedList, option, refill, setText } from "../dom.js";
import { counted, duration, idOf, sentence, words } from "../format.js";
import { fields, state, viewHeader } from "../parts/fields.js";
import { Log } from "../parts/log.js";
import { failed, loading, notice } from "../parts/notice.js";
import { batchProgress } from "../parts/progress.js";
import { poll, restarter, untilDone } from "../retry.js";

/** @typedef {{title: string, tone: string, count: number, items: BatchItem[]}} Group */

/** @param {Visit} visit */
export function batchView({ id: batch, signal }) {
  const [progress, groups, rest] = [
    element("div", "summary", loading("the batch")),
    element("div"),
    element("div"),
  ];
  const detail = element("section", "detail");
  const onChoice = restarter(signal);
  /** @type {Calls["GetBatch"]["reply"] | undefined} */
  let latest;

  const draw = () => {
    if (!latest) return;
    const { status, items } = latest;
    const all = grouped(status, items);
    const chosen = items.find((item) => item.name === parameter("item")) ?? all[0]?.items[0];
    refill(progress, status, () => [batchProgress(status), notes(status)]);
    refill(rest, all.length === 0, () => [
      all.length === 0 &&
        notice("No item has begun", "Items show here with their logs, and failures by cause."),
    ]);
    showGroups(all.map((group) => ({ ...group, chosen: chosen?.name })));
    onChoice(`${chosen?.name} ${chosen?.state} ${chosen?.attempts}`, (reading) =>
      fill(detail, chosen && itemDetail(batch, chosen, reading)),
    );
  };
  const choose = (/** @type {string} */ name) => {
    setParameter("item", name);
    draw();
  };
  const showGroups = keyedList(
    groups,
    (/** @type {Group & {chosen?: string}} */ it) => it.title,
    () => groupList(choose),
  );
  const read = async (/** @type {AbortSignal} */ attempt) => {
    latest = await call("GetBatch", { batch }, attempt);
    draw();
  };
  poll(
    signal,
    2000,
    read,
    (failure) =>
      (latest && failure.isDisconnection) ||
      refill(progress, failure.message, () => [failed("this batch", failure)]),
  );
  const header = viewHeader(["Batches", "#/batches"], idOf(batch), element("span", "facts", batch));
  return element(
    "div",
    "view",
    header,
    progress,
    element("div", "split", element("div", "list", groups, rest), detail),
  );
}

/** @param {BatchStatus} status */
function notes({ failed_attempts, done_on_standin }) {
  const parts = [
    failed_attempts && `${counted(failed_attempts, "attempt")} failed in all.`,
    done_on_standin && `${counted(done_on_standin, "done item")} ran on the stand-in, which is not CARLA.`,
  ];
  return element("p", "muted", parts.filter(Boolean).join(" "));
}

/**
 * The most frequent failure comes first, and the items that run or are done come last.
 * @param {BatchStatus} status
 * @param {BatchItem[]} items
 * @returns {Group[]}
 */
function grouped({ failures, running, done }, items) {
  const groups = failures.map(({ state, cause, count }) => ({
    title: `${words(state)}: ${/^[A-Z]+(_[A-Z]+)+$|^CRASH$/.test(cause) ? words(cause) : cause}`,
    tone: ["waiting", "running"].includes(state) ? "warn" : "bad",
    count,
    items: items.filter((item) => item.state === state && item.cause === cause),
  }));
  /** @type {(title: string, tone: string, count: number) => Group[]} */
  const without = (title, tone, count) => {
    const found = items.filter((item) => item.state === title.toLowerCase() && !item.cause);
    return found.length ? [{ title, tone, count, items: found }] : [];
  };
  return [...groups, ...without("Running", "busy", running), ...without("Done", "good", done)];
}

/** @param {(name: string) => void} choose */
function groupList(choose) {
  const [heading, rows, more] = [element("h2", "between"), element("div"), element("p", "muted pad")];
  const showRows = keyedList(
    rows,
    (/** @type {BatchItem & {isChosen: boolean}} */ item) => item.name,
    ({ name }) => {
      const [root, time] = [
        button("", () => choose(name), { className: "row item between" }),
        element("span", "muted"),
      ];
      fill(root, element("span", "clip", name), time);
      return {
        root,
        update({ seconds, isChosen }) {
          setText(time, duration(seconds));
          root.ariaCurrent = `${isChosen}`;
        },
      };
    },
  );
  /** @param {Group & {chosen?: string}} group */
  const update = ({ title, tone, count, items, chosen }) => {
    refill(heading, count, () => [state(tone, title), element("span", "tag", `${count}`)]);
    showRows(items.map((item) => ({ ...item, isChosen: item.name === chosen })));
    setText(more, `${count - items.length} more. 'carlad batch status --items' lists all.`);
    more.hidden = count <= items.length;
  };
  return { root: element("section", "group", heading, rows, more), update };
}

/**
 * @param {string} batch
 * @param {BatchItem} item
 * @param {AbortSignal} signal
 */
function itemDetail(batch, item, signal) {
  const numbers = Array.from({ length: item.attempts }, (_, index) => item.attempts - index);
  const attempt = element(
    "select",
    { ariaLabel: "Attempt" },
    ...numbers.map((it) => option(`${it}`, `Attempt ${it}`)),
  );
  const source = element(
    "select",
    { ariaLabel: "Whose log" },
    option("", "The command's output"),
    option("simulator", "The simulator's log"),
  );
  source.value = item.state === "simulator_failed" ? "simulator" : "";
  const [log, onChange] = [new Log(signal, attempt, source), restarter(signal)];
  const ask = () => {
    const request = {
      batch,
      item: item.name,
      attempt: Number(attempt.value),
      simulator: source.value !== "",
    };
    const read = async (/** @type {AbortSignal} */ reading) =>
      log.replace(await call("GetBatchLog", request, reading));
    log.clear("This attempt has no such log.");
    const report = (/** @type {Error} */ failure) => log.explain(sentence(failure.message));
    onChange(JSON.stringify(request), (it) =>
      item.state === "running" ? poll(it, 2000, read, report) : untilDone(it, read, report),
    );
  };
  attempt.onchange = source.onchange = ask;
  ask();
  const facts = fields([
    ["State", `${words(item.state)}, after ${counted(item.attempts, "attempt")}`],
    ["Cause", sentence(item.detail || item.cause)],
  ]);
  return element("div", "column", element("div", "about", element("h2", "clip", item.name), facts), log.root);
}
