// The batch folders on the console's host.

import { addressOf } from "../address.js";
import { call } from "../connection.js";
import { element, keyedList, refill } from "../dom.js";
import { idOf, sentence } from "../format.js";
import { viewHeader } from "../parts/fields.js";
import { command, failed, loading, notice } from "../parts/notice.js";
import { batchProgress } from "../parts/progress.js";
import { poll } from "../retry.js";

/** @param {Visit} visit */
export function batchesView({ signal }) {
  const [cards, rest] = [element("div", "batches"), element("div", {}, loading("the batches"))];
  /** @type {Map<string, HTMLElement>} */
  const bodies = new Map();
  const showCards = keyedList(cards, String, (/** @type {string} */ batch) => {
    const body = element("div");
    bodies.set(batch, body);
    const link = element("a", { className: "name", href: addressOf("batches", batch) }, idOf(batch));
    return {
      root: element(
        "section",
        "card batch row",
        element("h2", "clip", link, element("span", "muted", batch)),
        body,
      ),
    };
  });
  /** @param {AbortSignal} attempt */
  const read = async (attempt) => {
    const { roots, batches } = await call("ListBatches", {}, attempt);
    showCards(batches);
    refill(rest, batches.length === 0, () => [batches.length === 0 && explainEmpty(roots)]);
    for (const batch of batches) {
      const body = bodies.get(batch) ?? rest;
      await call("GetBatch", { batch }, attempt).then(
        ({ status }) => refill(body, status, () => [batchProgress(status)]),
        (failure) =>
          refill(body, failure.message, () => [element("p", "refusal", sentence(failure.message))]),
      );
    }
  };
  poll(signal, 2000, read, (failure) =>
    refill(rest, failure.message, () => [failed("the batches", failure)]),
  );
  return element("div", "view", viewHeader(undefined, "Batches"), element("div", "page", cards, rest));
}

/** @param {string[]} roots */
function explainEmpty(roots) {
  const looked = roots.length ? `There is none in ${roots.join(" or ")}. ` : "";
  const advice = `${looked}Start the console on a host that has the batch's folder, and name it or its parent:`;
  return notice("No batch is in sight", advice, command("carlad console --batches results"));
}
