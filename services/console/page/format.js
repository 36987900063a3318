// Values as people read them.

/**
 * The ID in a resource's name.
 * @param {string} name
 */
export function idOf(name) {
  return name.slice(name.lastIndexOf("/") + 1);
}

/**
 * `OUT_OF_MEMORY` as "Out of memory".
 * @param {string} constant
 */
export function words(constant) {
  const lower = constant.toLowerCase().replaceAll("_", " ");
  return capital(lower.replace(/\b(gpu|sig[a-z]{3,4})\b/, (it) => it.toUpperCase())).replace(
    /\bros\b/i,
    "ROS 2",
  );
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * A message of the daemon, which starts in lower case, as a sentence.
 * @param {string} text
 */
export function sentence(text) {
  const ended = text === "" || /[.?!]$/.test(text) ? text : `${text}.`;
  return /^(carlad|\S*[/_.]\S)/.test(ended) ? ended : capital(ended);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string | number} amount */
export function bytes(amount) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(Number(amount)) / 10)));
  const scaled = Number(amount) / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * Seconds as on a stopwatch, such as 1:05.3.
 * @param {number} seconds
 */
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
  timeZoneName: "short",
});

/**
 * In the browser's time zone.
 * @param {string | undefined} timestamp
 */
export function moment(timestamp) {
  return timestamp ? MOMENT.format(new Date(timestamp)) : "";
}

/** @param {number | undefined} hertz */
export function frameRate(hertz) {
  if (hertz === undefined) return "";
  return hertz === 0 ? "no ticks" : `${hertz.toFixed(hertz < 10 ? 1 : 0)} fps`;
}
