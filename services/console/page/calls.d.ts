// The console's own calls, beside those of the API. `api.d.ts` is made by proto/typescript.py.

/** Each shape is x and y in turns, in centimetres. */
type Outlines = Record<"road" | "pavement" | "verge" | "solid" | "broken" | "yellow", number[][]>;

interface PosesFrame {
  time: number;
  /** In centimetres and degrees. */
  poses: [id: number, x: number, y: number, yaw: number][];
}

interface BatchItem {
  name: string;
  state: string;
  cause: string;
  detail: string;
  seconds: number;
  attempts: number;
}

interface BatchStatus {
  items: number;
  done: number;
  done_on_standin: number;
  failed: number;
  running: number;
  waiting: number;
  failed_attempts: number;
  failures: { state: string; cause: string; count: number; detail: string }[];
}

interface Calls extends v1.Methods {
  GetConsole: { request: object; reply: { daemonAddress: string } };
  ReadOutlines: { request: { server: string } | { map: string }; reply: Outlines };
  GetPoses: { request: { name: string; start: number; end: number }; reply: { frames: PosesFrame[] } };
  ListBatches: { request: object; reply: { roots: string[]; batches: string[] } };
  GetBatch: { request: { batch: string }; reply: { status: BatchStatus; items: BatchItem[] } };
  GetBatchLog: {
    request: { batch: string; item: string; attempt: number; simulator: boolean };
    reply: v1.StreamServerLogsResponse;
  };
}

/** A request may leave out any field. */
type Sparse<T> = T extends object ? { [K in keyof T]?: Sparse<T[K]> } : T;

/** What a view is opened with. `signal` aborts when it is left. */
interface Visit {
  /** The part of the address after the view's name. Empty for none. */
  id: string;
  signal: AbortSignal;
}
