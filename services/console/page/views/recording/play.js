// Plays a recording on a server, from the moment that the timeline shows.

import { addressOf } from "../../address.js";
import { call } from "../../connection.js";
import { element, option } from "../../dom.js";
import { answers, onFleet, sortedServers } from "../../fleet.js";
import { clock, idOf } from "../../format.js";
import { labelled, showDialog } from "../../parts/dialog.js";
import { showAffected } from "../../parts/server-actions.js";
import { speedChoice } from "../../parts/speed.js";

/**
 * @param {v1.Recording} recording
 * @param {number} time In recorded seconds.
 */
export function askWhereToPlay(recording, time) {
  const startSeconds = time < recording.durationSeconds ? time : 0;
  const title = `Play from ${clock(startSeconds)}`;
  const usable = sortedServers().filter(
    (it) => answers(it.server) && !it.server.pool && !it.leases[0]?.exclusive,
  );
  if (usable.length === 0) {
    const text = "It needs a server that runs, is in no pool, and that nobody holds exclusively.";
    showDialog(title, [element("p", {}, text), element("a", { href: "#/" }, "Start one in the fleet")]);
    return;
  }
  usable.sort((a, b) => a.leases.length - b.leases.length);
  const server = element(
    "select",
    {},
    ...usable.map(({ server }) => option(server.name, `${idOf(server.name)} (${server.map})`)),
  );
  const [speed, affected] = [speedChoice(), element("div")];
  const effect = element(
    "p",
    {},
    `This removes the server's vehicles and walkers, and loads ${recording.map} if it has another map.`,
  );
  const run = async () => {
    const options = { startSeconds, timeFactor: Number(speed.value) };
    const { actors } = await call("PlayReplay", { server: server.value, recording: recording.name, options });
    const hero = actors.find((actor) => actor.role === "hero" && actor.liveId);
    if (!signal.aborted)
      location.hash = addressOf("servers", idOf(server.value), hero && { follow: `${hero.liveId}` });
  };
  const signal = showDialog(title, [labelled("Server", server), labelled("Speed", speed), effect, affected], {
    label: "Play",
    run,
  });
  server.onchange = () => showAffected(affected, server.value);
  onFleet(signal, () => server.dispatchEvent(new Event("change")));
}
