// When the parts of a server's view are painted.
//
// A world that runs much faster than real time is limited by its machine, and nobody can follow its
// motion. Its parts are painted less often, and together, as each repaint costs the browser the same.

/** In milliseconds. */
const FAST_INTERVAL = 250;

/**
 * Returns a function whose promise resolves when it is time to paint.
 * @param {import("../../map/live-world.js").LiveWorld} world
 */
export function paceOf(world) {
  /** @type {Promise<unknown> | undefined} */
  let due;
  return async () => {
    if (world.isFast) due ??= new Promise((resolve) => setTimeout(resolve, FAST_INTERVAL));
    await due;
    due = undefined;
  };
}
