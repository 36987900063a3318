// Calls to the console over its one WebSocket, which reconnects by itself.

/** In milliseconds. The console sends a heartbeat every 10 s. */
const SILENCE = 35_000;
const RECONNECT = 1000;

export class Failure extends Error {
  /** @param {{reason: string, message: string}} failure */
  constructor({ reason, message }) {
    super(message);
    this.reason = reason;
  }

  /** @param {unknown} error */
  static of(error) {
    return error instanceof Failure ? error : new Failure({ reason: "", message: String(error) });
  }

  /** Whether the bar at the top of the page explains it. */
  get isDisconnection() {
    return /^(CONSOLE_|DAEMON_UNREACHABLE|SHUTTING_DOWN|BAD_CREDENTIALS)/.test(this.reason);
  }
}

/** @type {Map<number, {take: (message: any) => void, end: (failure?: Failure) => void}>} */
const calls = new Map();
let lastId = 0;
/** @type {Promise<WebSocket>} */
let opening = open();

/** @returns {Promise<WebSocket>} */
function open() {
  const address = new URL("socket", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  /** @type {Promise<WebSocket>} */
  const opened = new Promise((resolve, reject) => {
    let silence = setTimeout(lost, SILENCE);
    async function lost() {
      clearTimeout(silence);
      socket.onclose = socket.onmessage = null;
      socket.close();
      const failure = await whyLost();
      reject(failure);
      opening = Promise.reject(failure);
      opening.catch(() => {});
      for (const call of [...calls.values()]) call.end(failure);
      setTimeout(() => {
        opening = open();
      }, RECONNECT);
    }
    socket.onopen = () => resolve(socket);
    socket.onclose = lost;
    socket.onmessage = (event) => {
      clearTimeout(silence);
      silence = setTimeout(lost, SILENCE);
      const { id, message, failure } = JSON.parse(event.data);
      if (message === undefined) return calls.get(id)?.end(failure && new Failure(failure));
      calls.get(id)?.take(message);
      socket.send(JSON.stringify({ ack: id }));
    };
  });
  opened.catch(() => {});
  return opened;
}

/** A socket does not say why it was refused, but a plain request does. */
async function whyLost() {
  const reply = await fetch("icon.svg", { signal: AbortSignal.timeout(2000) }).catch(() => undefined);
  if (reply?.status === 403) {
    return new Failure({ reason: "CONSOLE_REFUSED", message: await reply.text().catch(() => "") });
  }
  return new Failure({ reason: "CONSOLE_UNREACHABLE", message: "the console does not answer" });
}

/**
 * Passes on each reply, and resolves after the last.
 * @template {keyof Calls} M
 * @param {M} method
 * @param {Sparse<Calls[M]["request"]>} request
 * @param {AbortSignal | undefined} signal
 * @param {(reply: Calls[M]["reply"]) => void} take
 * @returns {Promise<void>}
 */
export async function stream(method, request, signal, take) {
  const socket = await opening;
  signal?.throwIfAborted();
  const id = ++lastId;
  return new Promise((resolve, reject) => {
    /** @param {unknown} [failure] */
    const end = (failure) => {
      calls.delete(id);
      signal?.removeEventListener("abort", cancel);
      if (failure) reject(failure);
      else resolve();
    };
    const cancel = () => {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ cancel: id }));
      end(signal?.reason);
    };
    signal?.addEventListener("abort", cancel);
    calls.set(id, { take, end });
    socket.send(JSON.stringify({ call: { id, method, request } }));
  });
}

/**
 * Every reply of a call.
 * @template {keyof Calls} M
 * @param {M} method
 * @param {Sparse<Calls[M]["request"]>} request
 * @param {AbortSignal} [signal]
 */
export async function collect(method, request, signal) {
  /** @type {Calls[M]["reply"][]} */
  const replies = [];
  await stream(method, request, signal, (reply) => replies.push(reply));
  return replies;
}

/**
 * @template {keyof Calls} M
 * @param {M} method
 * @param {Sparse<Calls[M]["request"]>} request
 * @param {AbortSignal} [signal]
 */
export async function call(method, request, signal) {
  return (await collect(method, request, signal))[0];
}
