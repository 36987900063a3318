// The controls of the replay that plays on a server.

import { addressOf } from "../../address.js";
import { call, Failure } from "../../connection.js";
import { button, element, setText } from "../../dom.js";
import { whyReadOnly } from "../../fleet.js";
import { clock, idOf, sentence } from "../../format.js";
import { speedChoice } from "../../parts/speed.js";

export function replayBar() {
  /** @type {v1.Replay | undefined} */
  let replay;
  let shownFactor = 1;
  const refusal = element("span", { className: "refusal", role: "alert" });
  /** @param {(name: string) => Promise<unknown>} change It is given a name for this replay alone. */
  const attempt = (change) => {
    setText(refusal, "");
    change(`${replay?.name}/${replay?.uid}`).catch((error) =>
      setText(refusal, sentence(Failure.of(error).message)),
    );
  };
  const setSpeed = (/** @type {number} */ timeFactor) =>
    attempt((name) => call("SetReplaySpeed", { name, timeFactor }));
  const speed = speedChoice();
  speed.onchange = () => replay?.state === "PLAYING" && setSpeed(Number(speed.value));
  const toggle = button("Pause", () => setSpeed(replay?.state === "PLAYING" ? 0 : Number(speed.value) || 1), {
    className: "toggle",
  });
  const stop = button("Stop replay", () => attempt((name) => call("StopReplay", { name })));
  const [link, time, progress] = [
    element("a", "clip"),
    element("span", "time"),
    element("progress", { ariaLabel: "Position" }),
  ];
  const root = element(
    "div",
    { className: "timeline", role: "group", ariaLabel: "Replay" },
    toggle,
    speed,
    time,
    progress,
    link,
    refusal,
    stop,
  );

  /** @param {v1.Replay | undefined} latest */
  const show = (latest) => {
    replay = latest;
    root.hidden = !latest;
    if (!latest) return;
    const { state, recording, positionSeconds, totalSeconds, timeFactor, lease } = latest;
    setText(toggle, state === "PLAYING" ? "Pause" : "Resume");
    setText(time, `${clock(positionSeconds)} / ${clock(totalSeconds)}`);
    setText(link, idOf(recording));
    link.href = addressOf("recordings", idOf(recording));
    Object.assign(progress, { max: totalSeconds || 1, value: positionSeconds });
    if (timeFactor && timeFactor !== shownFactor) [speed.value, shownFactor] = [`${timeFactor}`, timeFactor];
    const title = whyReadOnly() || (lease && "It belongs to a job, whose lease controls it.");
    for (const control of [toggle, speed, stop]) Object.assign(control, { title, disabled: title !== "" });
  };
  return { root, show };
}
