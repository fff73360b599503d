// Times contenders against each other. Each is warmed up, and then they take turns round by round,
// so that a host whose speed drifts treats them alike. A round lasts until the queue is idle, and a
// contender's time is the median of its rounds. Last, each one's result is checked.
import { throwLateError } from './late-errors.mjs';
import type { Adapter, Contender, Runtime } from './rows.mjs';

/**
 * A browser takes milliseconds to report an idle queue. There a round repeats the work until it
 * lasts this long, which makes that wait a small share, and the same share for every contender.
 */
const LONG_ROUND_MS = 25;

/** The rounds go on until they reach both `rounds` and, for each contender on average, `ms`. */
const PLANS: Record<Adapter, { warmUpMs: number; rounds: number; ms: number }> = {
  hardware: { warmUpMs: 200, rounds: 7, ms: 150 },
  software: { warmUpMs: 0, rounds: 1, ms: 0 },
  null: { warmUpMs: 300, rounds: 15, ms: 400 },
};

/** Slow work stops sooner: at one of these pairs of rounds and time. */
const SLOW = [
  { rounds: 5, ms: 400 },
  { rounds: 3, ms: 2000 },
];

/** A first run that takes this long is all the warm-up that a contender gets. */
const AMPLE_WARM_UP_MS = 1500;

/** The milliseconds that one run takes. For a frame, also those in which it keeps JavaScript busy. */
export interface Timing {
  ms: number;
  scriptMs?: number;
}

export type Result = Timing | { error: unknown };

interface Entry {
  contender: Contender;
  repeats: number;
  times: Timing[];
  failure?: { error: unknown };
}

async function idle({ device }: Contender) {
  await device.queue.onSubmittedWorkDone();
  throwLateError();
}

/** Dawn frees memory a submit or two after its last use. The next contender must not pay for that. */
async function settle(contender: Contender) {
  for (let turn = 0; turn < 2; turn++) {
    contender.device.queue.submit([]);
    await idle(contender);
  }
}

async function round(contender: Contender, repeats: number): Promise<Timing> {
  const start = performance.now();
  let scriptMs = 0;
  for (let turn = 0; turn < repeats; turn++) {
    const called = performance.now();
    const result = contender.run();
    if (contender.isFrame) {
      // Work that was gathered is submitted in this microtask.
      await null;
      scriptMs += performance.now() - called;
    }
    await result;
  }
  await idle(contender);
  return { ms: performance.now() - start, scriptMs };
}

/** Warms a contender up, and gives the repeats that make a round last `roundMs`. */
async function warmUp(contender: Contender, warmUpMs: number, roundMs: number): Promise<number> {
  // The first run compiles kernels, so it says little about the length of a round.
  if ((await round(contender, 1)).ms > AMPLE_WARM_UP_MS) return 1;
  let repeats = 1;
  for (let spent = 0, earlier = 0; ;) {
    const { ms } = await round(contender, repeats);
    spent += ms;
    // One long round may be a stall. Trusting it would leave rounds that mostly wait for the queue.
    const isSteady = Math.min(ms, earlier) >= roundMs / 2;
    earlier = ms;
    if (ms < roundMs) repeats = Math.ceil((repeats * roundMs * 1.1) / Math.max(ms, 0.1));
    if (spent >= warmUpMs && isSteady) return repeats;
  }
}

/** Checks one more run. The check first has to reject a spoiled result, to prove that it can fail. */
async function verify(contender: Contender) {
  await contender.spoil();
  await idle(contender);
  let noticed = false;
  try {
    await contender.check();
  } catch {
    noticed = true;
  }
  if (!noticed) throw new Error('The check passed on a spoiled result, so it proves nothing.');
  await round(contender, 1);
  await contender.check();
  await idle(contender);
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function timingOf({ contender, repeats, times }: Entry): Timing {
  const each = (key: keyof Timing) => median(times.map((time) => time[key])) / repeats;
  return { ms: each('ms'), scriptMs: contender.isFrame ? each('scriptMs') : undefined };
}

export async function race(contenders: Contender[], runtime: Runtime, adapter: Adapter) {
  const plan = PLANS[adapter];
  const entries: Entry[] = contenders.map((contender) => ({ contender, repeats: 1, times: [] }));

  // A contender that throws drops out, and the others go on.
  async function inTurn(step: (entry: Entry) => Promise<unknown>) {
    for (const entry of entries) {
      if (!entry.failure) await step(entry).catch((error) => (entry.failure = { error }));
    }
  }

  await inTurn(async (entry) => {
    const long = runtime === 'chromium' || entry.contender.gpuBound || entry.contender.isFrame;
    entry.repeats = await warmUp(entry.contender, plan.warmUpMs, long ? LONG_ROUND_MS : 0);
  });

  const start = performance.now();
  for (let rounds = 1; entries.some(({ failure }) => !failure); rounds++) {
    await inTurn(async ({ contender, repeats, times }) => {
      times.push(await round(contender, repeats));
      if (contender.bytes) await settle(contender);
    });
    const spent = (performance.now() - start) / entries.length;
    if ([plan, ...SLOW].some((enough) => rounds >= enough.rounds && spent >= enough.ms)) break;
  }

  if (adapter !== 'null') await inTurn(({ contender }) => verify(contender));
  return new Map<Contender, Result>(
    entries.map((entry) => [entry.contender, entry.failure ?? timingOf(entry)]),
  );
}
