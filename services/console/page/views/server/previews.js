// The sensors of a server's leases. The next picture is asked for only once the last is on screen,
// and only for those in view.

import { parameter, setParameter } from "../../address.js";
import { call } from "../../connection.js";
import { element, keyedList, setText } from "../../dom.js";
import { idOf, sentence } from "../../format.js";
import { command, notice } from "../../parts/notice.js";
import { restarter, untilDone } from "../../retry.js";

/**
 * @param {string} server
 * @param {HTMLElement} stage What an enlarged picture covers.
 * @param {() => Promise<void>} untilPaint
 * @param {AbortSignal} signal
 */
export function sensorPanel(server, stage, untilPaint, signal) {
  const cards = element("div", "previews");
  const none = notice(
    "No sensors",
    "The sensors of any lease on this server show here, but not those of a plain carla.Client. To add one:",
    command(`carlad sensor stream ${idOf(server)} --parent hero --at -7,0,3 --blueprint sensor.camera.rgb`),
  );
  const root = element("aside", { className: "sensors", ariaLabel: "Sensors" }, cards, none);
  const showCards = keyedList(
    cards,
    (/** @type {v1.Sensor} */ it) => it.name,
    (it) => sensorCard(it, stage, untilPaint, signal),
  );
  return {
    root,
    /** @param {v1.Sensor[]} sensors */
    show(sensors) {
      showCards(sensors.toSorted((a, b) => Number(hasPicture(b)) - Number(hasPicture(a))));
      none.hidden = sensors.length > 0;
      root.classList.toggle("empty", sensors.length === 0);
    },
  };
}

/** @param {v1.Sensor} sensor */
function hasPicture(sensor) {
  return /camera|lidar|radar/.test(sensor.spec?.blueprint ?? "");
}

/**
 * @param {v1.Sensor} sensor
 * @param {HTMLElement} stage
 * @param {() => Promise<void>} untilPaint
 * @param {AbortSignal} signal
 */
function sensorCard(sensor, stage, untilPaint, signal) {
  const id = idOf(sensor.name);
  const canvas = element("canvas", {
    role: "img",
    ariaLabel: `The newest picture of ${id}`,
    width: 640,
    height: 360,
  });
  const picture = element(
    "button",
    { type: "button", className: "picture", hidden: !hasPicture(sensor) },
    canvas,
  );
  const [reading, caption] = [element("div", "reading", "Waiting for a frame…"), element("span", "muted")];
  const title = element("strong", { title: sensor.spec?.blueprint }, id);
  const root = element(
    "figure",
    { ariaLabel: id },
    element("figcaption", {}, title, caption),
    picture,
    reading,
  );

  /** @param {boolean} isLarge */
  const place = (isLarge) => {
    if (isLarge) /** @type {HTMLElement | null} */ (stage.querySelector(".picture"))?.click();
    (isLarge ? stage : root).insertBefore(picture, isLarge ? null : reading);
    picture.title = isLarge ? "Back to the map" : "Enlarge";
  };
  picture.onclick = () => {
    place(picture.parentNode === root);
    setParameter("sensor", picture.parentNode === root ? "" : id);
    picture.focus();
    refresh();
  };
  place(parameter("sensor") === id && hasPicture(sensor));

  /** @param {AbortSignal} attempt */
  const follow = async (attempt) => {
    for (let knownFrame = "0"; ; ) {
      const preview = await call("GetPreview", { name: sensor.name, knownFrame }, attempt);
      if (!preview.frame) continue;
      knownFrame = preview.frame.number;
      const bitmap = preview.jpeg && (await decode(preview.jpeg));
      await untilPaint();
      if (bitmap) paint(canvas, bitmap);
      setText(caption, `${shape(preview)}frame ${knownFrame}`);
      setText(reading, measured(preview.frame));
      await new Promise(requestAnimationFrame);
    }
  };
  const removed = new AbortController();
  const onView = restarter(removed.signal);
  let isInView = false;
  const refresh = () => {
    const isSeen = isInView || picture.parentNode === stage;
    onView(
      isSeen,
      (seen) =>
        isSeen &&
        untilDone(seen, follow, (it) => setText(reading, it.isDisconnection ? "" : sentence(it.message))),
    );
  };
  const sight = new IntersectionObserver((entries) => {
    isInView = entries[entries.length - 1].isIntersecting;
    refresh();
  });
  sight.observe(root);
  const remove = () => {
    removed.abort();
    sight.disconnect();
    picture.remove();
  };
  signal.addEventListener("abort", remove, { signal: removed.signal });
  return { root, remove };
}

/** @param {string} base64 */
function decode(base64) {
  const text = atob(base64);
  const file = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) file[index] = text.charCodeAt(index);
  return createImageBitmap(new Blob([file], { type: "image/jpeg" }));
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {ImageBitmap} bitmap
 */
function paint(canvas, bitmap) {
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("2d", { alpha: false })?.drawImage(bitmap, 0, 0);
  bitmap.close();
}

/** @param {v1.Preview} preview */
function shape({ frame, rangeMetres }) {
  if (rangeMetres) return `${Math.round(2 * rangeMetres)} m across · `;
  return frame?.image ? `${frame.image.width}×${frame.image.height} · ` : "";
}

/**
 * What a sensor without a picture measured.
 * @param {v1.Frame} frame
 */
function measured({ imu, gnss, collision, obstacle }) {
  const name = (/** @type {v1.Actor | undefined} */ actor) => `${actor?.blueprint} ${actor?.id || ""}`.trim();
  if (imu?.acceleration) {
    const parts = Object.values(imu.acceleration).map((it) => Number(it).toFixed(1));
    return `${parts.join(", ")} m/s², heading ${Math.round(imu.compass)}°`;
  }
  if (gnss)
    return `${gnss.latitude.toFixed(6)}° N, ${gnss.longitude.toFixed(6)}° E, ${gnss.altitude.toFixed(1)} m`;
  if (collision) return `Hit ${name(collision.other)}`;
  return obstacle ? `${name(obstacle.other)} at ${obstacle.distance.toFixed(1)} m` : "";
}
