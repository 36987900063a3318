// Work that goes on through failures, and rests while the page is hidden.

import { Failure } from "./connection.js";

/** In milliseconds. */
const RETRY = 1000;
const RETRY_AFTER_REFUSAL = 4000;

/**
 * Resolves early if the signal aborts.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", done);
  });
}

/**
 * Runs `work` until it has succeeded once. The signal that it gets also aborts when the page is
 * hidden, so that a tab in the background costs a job nothing.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<unknown>} work
 * @param {(failure: Failure) => void} report
 */
export async function untilDone(signal, work, report) {
  while (!signal.aborted) {
    if (document.hidden) {
      await pause(RETRY / 4, signal);
      continue;
    }
    const attempt = new AbortController();
    const stop = () => attempt.abort();
    document.addEventListener("visibilitychange", stop, { signal: attempt.signal });
    signal.addEventListener("abort", stop, { signal: attempt.signal });
    try {
      return void (await work(attempt.signal));
    } catch (error) {
      if (attempt.signal.aborted) continue;
      const failure = Failure.of(error);
      report(failure);
      await pause(failure.isDisconnection ? RETRY : RETRY_AFTER_REFUSAL, signal);
    } finally {
      stop();
    }
  }
}

/**
 * Runs `work` again and again. It rests at least four times as long as the work took.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {(signal: AbortSignal) => Promise<unknown>} work
 * @param {(failure: Failure) => void} report
 */
export function poll(signal, milliseconds, work, report) {
  /** @param {AbortSignal} attempt */
  const repeat = async (attempt) => {
    for (;;) {
      const began = performance.now();
      await work(attempt);
      await pause(Math.max(milliseconds, 4 * (performance.now() - began)), attempt);
      attempt.throwIfAborted();
    }
  };
  return untilDone(signal, repeat, report);
}

/**
 * Returns a function that starts `work` with a new signal whenever its key differs from the last,
 * and aborts the signal before.
 * @param {AbortSignal} signal
 */
export function restarter(signal) {
  /** @type {unknown} */
  let last;
  let running = new AbortController();
  signal.addEventListener("abort", () => running.abort());
  return (/** @type {unknown} */ key, /** @type {(signal: AbortSignal) => unknown} */ work) => {
    if (key === last || signal.aborted) return;
    running.abort();
    [last, running] = [key, new AbortController()];
    work(running.signal);
  };
}
