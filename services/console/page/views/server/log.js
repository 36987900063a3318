// A server's log, which is read once its tab has been opened.

import { stream } from "../../connection.js";
import { element } from "../../dom.js";
import { sentence } from "../../format.js";
import { labelled } from "../../parts/dialog.js";
import { Log, MOST_LINES } from "../../parts/log.js";
import { restarter, untilDone } from "../../retry.js";

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function serverLog(name, signal) {
  const before = element("input", { type: "checkbox", onchange: () => read() });
  const log = new Log(signal, labelled("The generation before", before));
  const onChange = restarter(signal);
  /** @type {v1.Server | undefined} */
  let server;
  let isWanted = false;

  function read() {
    if (!server || !isWanted) return;
    if (server.attached) return log.explain("carlad did not start this simulator, so it has no log of it.");
    const previous = before.checked;
    /** @param {AbortSignal} attempt */
    const follow = async (attempt) => {
      let isFirst = true;
      await stream(
        "StreamServerLogs",
        { name, previous, follow: true, tailLines: MOST_LINES },
        attempt,
        (more) => {
          // What was read before a lost connection stays until now.
          if (isFirst) log.clear("");
          isFirst = false;
          log.add(more);
        },
      );
      log.explain("The simulator printed nothing.");
    };
    onChange(`${server.startTime} ${previous}`, (reading) => {
      log.clear("The simulator has printed nothing yet.");
      untilDone(reading, follow, (failure) => log.explain(sentence(failure.message)));
    });
  }
  return {
    root: log.root,
    /** @param {v1.Server} latest */
    show(latest) {
      server = latest;
      read();
    },
    /** @param {boolean} isShown */
    setShown(isShown) {
      isWanted ||= isShown;
      read();
    },
  };
}
