// One server: its world from above, its sensors, its actors and its log.

import { addressOf } from "../address.js";
import { stream } from "../connection.js";
import { element, refill, setText } from "../dom.js";
import { answers, fleet, hasEnded, onFleet } from "../fleet.js";
import { clock, frameRate, sentence, words } from "../format.js";
import { LiveWorld } from "../map/live-world.js";
import { WorldMap } from "../map/map.js";
import { Roads } from "../map/roads.js";
import { diagnosisPanel, serverState, standinTag, viewHeader } from "../parts/fields.js";
import { failed, loading, notice } from "../parts/notice.js";
import { showActions } from "../parts/server-actions.js";
import { tabs } from "../parts/tabs.js";
import { restarter, untilDone } from "../retry.js";
import { actorList } from "./server/actors.js";
import { showDetails } from "./server/details.js";
import { serverLog } from "./server/log.js";
import { paceOf } from "./server/pace.js";
import { sensorPanel } from "./server/previews.js";
import { replayBar } from "./server/replay.js";

const NO_FRAME = "No frame has come yet. CARLA sends poses only when this synchronous world is ticked.";

/** @param {Visit} visit */
export function serverView({ id, signal }) {
  const name = `servers/${id}`;
  const { root: stage, facts, actors, show: showWorld } = worldStage(name, signal);
  const log = serverLog(name, signal);
  const details = element("div", "details");
  const panels = tabs({ Actors: actors.root, Log: log.root, Details: details }, "Actors", (label) =>
    log.setShown(label === "Log"),
  );
  const [status, actions] = [element("span", "status"), element("span", "actions")];
  const [failure, absence] = [element("div", "failure"), element("div")];
  const body = element("div", "server", failure, stage, panels.root);
  const onEnd = restarter(signal);

  onFleet(signal, () => {
    const entry = fleet.servers.get(name);
    body.hidden = status.hidden = actions.hidden = !entry;
    refill(absence, [!entry, fleet.isLoaded, fleet.failure?.reason], () => [!entry && explainAbsence(id)]);
    showWorld(entry?.server);
    if (!entry) return;
    const { server } = entry;
    refill(status, [server.state, server.stateDetail, server.install?.shape], () => [
      serverState(server),
      standinTag(server),
    ]);
    showActions(actions, server);
    showDetails(details, entry);
    log.show(server);
    const problem = [server.state, server.diagnosis, server.restartTime, server.ros?.message];
    refill(failure, problem, () => explainProblem(server));
    stage.hidden = hasEnded(server);
    onEnd(stage.hidden, () => panels.suggest(stage.hidden ? "Log" : "Actors"));
  });
  const header = viewHeader(["Fleet", "#/"], id, status, facts, element("span", "gap"), actions);
  return element("div", "view", header, absence, body);
}

/** @param {string} id */
function explainAbsence(id) {
  if (!fleet.isLoaded) return fleet.failure ? failed("this server", fleet.failure) : loading("the server");
  const link = element(
    "a",
    { href: addressOf("history", "", { server: id, all: "1" }) },
    "Look it up in the history",
  );
  return notice(
    `There is no server ${id}`,
    "It may have been deleted, or have belonged to a run that has ended.",
    link,
  );
}

/** @param {v1.Server} server */
function explainProblem({ state, stateDetail, diagnosis, restartTime, ros }) {
  const banner = (/** @type {string[]} */ ...texts) => element("p", "banner", texts.map(sentence).join(" "));
  if (state === "FAILED" && diagnosis) {
    return [diagnosisPanel(diagnosis, true), restartTime && banner("carlad is about to start it again")];
  }
  const earlier =
    diagnosis && element("summary", {}, `It was restarted after a failure: ${words(diagnosis.cause)}`);
  return [
    state === "DEGRADED" && banner(stateDetail, ros?.remedy ?? ""),
    state === "UNRESPONSIVE" && banner(stateDetail),
    state === "STOPPED" && banner("It is stopped. Start it to see its world"),
    diagnosis &&
      state !== "STOPPED" &&
      element("details", "banner", earlier, diagnosisPanel(diagnosis, true)),
  ];
}

/**
 * The parts that follow the world's updates.
 * @param {string} name
 * @param {AbortSignal} signal
 */
function worldStage(name, signal) {
  const world = new LiveWorld();
  const map = new WorldMap(world, signal, false);
  const actors = actorList(world, map, signal);
  const untilPaint = paceOf(world);
  const sensors = sensorPanel(name, map.root, untilPaint, signal);
  const replay = replayBar();
  const facts = element("span", "facts");
  const [onGeneration, onEpisode] = [restarter(signal), restarter(signal)];
  let [roadsNote, hasShownWorld] = ["", false];

  /** @param {AbortSignal} episode */
  const readRoads = (episode) => {
    map.setRoads(undefined);
    roadsNote = "Loading the roads…";
    if (hasShownWorld) map.forgetActors();
    if (!world.last) return;
    hasShownWorld = true;
    const read = async (/** @type {AbortSignal} */ attempt) => {
      map.setRoads(await Roads.read({ server: name }, attempt));
      roadsNote = "";
      render();
    };
    untilDone(episode, read, (failure) => {
      roadsNote = failure.isDisconnection ? "" : `There are no roads to show. ${sentence(failure.message)}`;
      render();
    });
  };
  const render = () => {
    const { last } = world;
    onEpisode(last?.episodeId, readRoads);
    setText(facts, last ? describe(last) : "");
    if (last) map.setNote(last.frame === "0" ? NO_FRAME : roadsNote);
    actors.update();
    sensors.show(last?.sensors ?? []);
    replay.show(last?.replay);
  };
  /** @param {AbortSignal} attempt */
  const watch = (attempt) => {
    let isFirst = true;
    return stream("WatchWorld", { server: name }, attempt, (update) => {
      if (isFirst) world.clear();
      isFirst = false;
      const hasChanged = world.apply(update);
      untilPaint().then(() => {
        if (attempt.aborted) return;
        if (hasChanged) map.redraw(false);
        if (!update.more) render();
      });
    });
  };
  /** @param {v1.Server | undefined} server */
  const show = (server) => {
    const runs = server && (answers(server) || server.state === "UNRESPONSIVE");
    onGeneration(runs ? server.startTime : server?.state, (generation) => {
      world.clear();
      render();
      map.redraw();
      map.setNote(runs ? "Loading the world…" : "The world shows here once the simulator answers.");
      if (runs)
        untilDone(generation, watch, (it) => map.setNote(it.isDisconnection ? "" : sentence(it.message)));
    });
  };
  return {
    root: element("div", "stage", element("div", "column", map.root, replay.root), sensors.root),
    facts,
    actors,
    show,
  };
}

/** @param {v1.WorldUpdate} world */
function describe({ map, frame, timeSeconds, frameRateHz, settings }) {
  const step = settings?.fixedDeltaSeconds
    ? `, ${Number(settings.fixedDeltaSeconds.toFixed(4))} s a frame`
    : "";
  const mode = `${settings?.synchronous ? "synchronous" : "asynchronous"}${step}`;
  const time = frame === "0" ? [] : [`frame ${frame}`, `${clock(timeSeconds)} simulated`];
  return [map, mode, ...time, frameRate(frameRateHz)].filter(Boolean).join(" · ");
}
