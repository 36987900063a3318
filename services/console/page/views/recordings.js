// The recording store, and uploads to it.

import { addressOf } from "../address.js";
import { call } from "../connection.js";
import { button, element, fill, keyedList, refill, setText, table } from "../dom.js";
import { fleet, onFleet, whyReadOnly } from "../fleet.js";
import { bytes, counted, duration, idOf, moment, sentence } from "../format.js";
import { showDialog } from "../parts/dialog.js";
import { viewHeader } from "../parts/fields.js";
import { failed, loading, notice } from "../parts/notice.js";
import { poll } from "../retry.js";

const MOST_ROWS = 500;
/** It outlives the view, as uploads do. */
const uploads = element("div", "uploads");

/** @param {Visit} visit */
export function recordingsView({ signal }) {
  /** @type {v1.Recording[] | undefined} */
  let all;
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter recordings" });
  const picker = element("input", { type: "file", multiple: true, hidden: true });
  const choose = button("Upload a file", () => picker.click(), { className: "primary" });
  const [summary, rows, rest] = [
    element("span", "muted"),
    element("tbody"),
    element("div", {}, loading("the recordings")),
  ];
  const list = element(
    "div",
    { className: "card", hidden: true },
    table(["Recording", "Map", "#Length", "#Size", "Added", "#Actions"], rows),
  );
  const showRows = keyedList(
    rows,
    (/** @type {v1.Recording} */ it) => it.name + it.sha256,
    (it) => recordingRow(it, () => read(signal)),
  );

  const draw = () => {
    if (!all) return;
    const wanted = all.filter((it) =>
      `${idOf(it.name)}\n${it.map}`.toLowerCase().includes(filter.value.trim().toLowerCase()),
    );
    const count = all.length;
    setText(summary, counted(count, "recording"));
    showRows(wanted.slice(0, MOST_ROWS));
    list.hidden = wanted.length === 0;
    refill(rest, [count, wanted.length], () => [explain(count, wanted.length)]);
  };
  /** @param {AbortSignal} attempt */
  const read = async (attempt) => {
    const found = [];
    let pageToken = "";
    do {
      const page = await call("ListRecordings", { pageToken }, attempt);
      found.push(...page.recordings);
      pageToken = page.nextPageToken;
    } while (pageToken);
    all = found.sort((a, b) => Date.parse(b.createTime ?? "") - Date.parse(a.createTime ?? ""));
    draw();
  };
  poll(
    signal,
    3000,
    read,
    (failure) => all || refill(rest, failure.message, () => [failed("the recordings", failure)]),
  );
  filter.oninput = draw;
  onFleet(signal, () => Object.assign(choose, { title: whyReadOnly(), disabled: fleet.readOnly }));

  /** @param {FileList | null | undefined} files */
  const send = (files) => {
    for (const file of files ?? []) upload(file, () => read(signal).catch(() => {}));
    picker.value = "";
  };
  picker.onchange = () => send(picker.files);
  const header = viewHeader(undefined, "Recordings", summary, element("span", "gap"), filter, choose, picker);
  const hint = element("p", "drop-hint", "Drop CARLA recorder files anywhere on this page to upload them.");
  const root = element("div", "view", header, element("div", "page", hint, uploads, list, rest));
  root.ondragover = () => root.classList.add("dropping");
  root.ondragleave = () => root.classList.remove("dropping");
  root.ondrop = (event) => {
    root.classList.remove("dropping");
    send(event.dataTransfer?.files);
  };
  return root;
}

/**
 * @param {number} count
 * @param {number} matching
 */
function explain(count, matching) {
  if (count === 0)
    return notice(
      "The store has no recordings",
      "Drop a file here, or make one with 'carlad recording record'.",
    );
  if (matching === 0) return notice("No recording matches", "The filter looks at names and maps.");
  return matching > MOST_ROWS && element("p", "muted", `${matching - MOST_ROWS} more. Filter to find one.`);
}

/**
 * @param {v1.Recording} recording
 * @param {() => Promise<void>} refresh
 */
function recordingRow({ name, map, durationSeconds, sizeBytes, createTime, cutOff }, refresh) {
  const id = idOf(name);
  const run = () => call("DeleteRecording", { name }).then(refresh);
  const text = "It is removed from the daemon's store for good. A replay of it that has begun plays on.";
  const ask = () =>
    showDialog(`Delete ${id}?`, [element("p", {}, text)], { label: "Delete", run, isDanger: true });
  const remove = button("Delete", ask, { ariaLabel: `Delete ${id}` });
  const link = element("a", { className: "name", href: addressOf("recordings", id) }, id);
  const root = element(
    "tr",
    {},
    element("td", "wide", link, cutOff && element("span", "tag", "cut off")),
    element("td", "wide", map),
    element("td", "number", duration(durationSeconds)),
    element("td", "number", bytes(sizeBytes)),
    element("td", {}, moment(createTime)),
    element("td", "actions", remove),
  );
  return { root, update: () => Object.assign(remove, { title: whyReadOnly(), disabled: fleet.readOnly }) };
}

/**
 * `fetch` cannot tell how far an upload has got.
 * @param {File} file
 * @param {() => void} stored
 */
function upload(file, stored) {
  const request = new XMLHttpRequest();
  const [name, progress] = [
    element("strong", "clip", file.name),
    element("progress", { max: file.size || 1, value: 0 }),
  ];
  const row = element(
    "div",
    "card upload",
    name,
    progress,
    button("Cancel", () => request.abort()),
  );
  /** @param {string} message */
  const refuse = (message) => {
    const refusal = element("span", { className: "refusal gap", role: "alert" }, sentence(message));
    fill(
      row,
      name,
      refusal,
      button("Dismiss", () => row.remove()),
    );
  };
  uploads.append(row);
  if (fleet.readOnly) return refuse(whyReadOnly());
  request.upload.onprogress = ({ loaded }) => {
    // Once it is all sent, the console passes it on to the daemon.
    if (loaded < file.size) progress.value = loaded;
    else progress.removeAttribute("value");
  };
  request.onabort = () => row.remove();
  request.onerror = () =>
    refuse("The upload broke off. Check the connection and that it is a file, and drop it again.");
  request.onload = () => {
    if (request.status !== 200) return refuse(request.response?.message ?? "The console refused the upload.");
    row.remove();
    stored();
  };
  request.responseType = "json";
  request.open("POST", `upload?${encodeURIComponent(file.name)}`);
  request.send(file);
}
