export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

const WARM_UP_MS = 300;
/** Rounds go on until both are reached. */
const TIMED = { rounds: 7, ms: 500 };

export interface Trial {
  /** Spoils the destination, so that `check` passes only on what the timed rounds wrote. */
  reset?: () => unknown;
  run: () => unknown;
  check: () => unknown;
}

/** The median milliseconds of `run`, each until the GPU is idle, after a warm-up. */
export async function time(device: GPUDevice, { reset, run, check }: Trial): Promise<number> {
  const round = async () => {
    const start = performance.now();
    await run();
    await device.queue.onSubmittedWorkDone();
    return performance.now() - start;
  };
  for (let spent = 0, rounds = 0; spent < WARM_UP_MS || rounds < 2; rounds++)
    spent += await round();
  await reset?.();
  await device.queue.onSubmittedWorkDone();
  const times: number[] = [];
  for (let spent = 0; spent < TIMED.ms || times.length < TIMED.rounds; spent += times.at(-1)) {
    times.push(await round());
  }
  await check();
  return times.sort((a, b) => a - b)[times.length >> 1];
}

export function repeat(count: number, step: (index: number) => unknown) {
  return () => {
    for (let index = 0; index < count; index++) step(index);
  };
}

export function repeatInTurn(count: number, step: (index: number) => unknown) {
  return async () => {
    for (let index = 0; index < count; index++) await step(index);
  };
}

/** Noise, since zeros hide unwritten bytes and can move faster than data. */
export function noise(byteLength: number): Uint8Array {
  const words = new Uint32Array(Math.ceil(byteLength / 4));
  for (let at = 0; at < words.length; at++) words[at] = Math.imul(at ^ (at >>> 13), 0x9e3779b1) + 7;
  return new Uint8Array(words.buffer, 0, byteLength);
}

export function assertSame(actual: ArrayBufferView, expected: ArrayBufferView) {
  const [a, b] = [actual, expected].map((v) => Buffer.from(v.buffer, v.byteOffset, v.byteLength));
  if (!a.equals(b)) throw new Error('A timed operation gave a wrong result');
}
