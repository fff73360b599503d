// Playwright cannot run a script in a worker before the app's own, so a worker's memory cannot be
// followed. A check only finds out whether a worker allocates, so that it does not pass in silence.

import { setTimeout as delay } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import { followWorkerTargets, type WorkerTarget } from './worker-targets.js';

/** A worker may be blocked for good, as a thread pool's are. */
const MAX_WAIT_MS = 1000;

interface Worker {
  url(): string;
  evaluate(expression: string): Promise<unknown>;
}

/** Probes the page's dedicated workers, and the shared and service workers of its context. */
export class WorkerProbes {
  readonly #page: Page;
  #targets: ReadonlyMap<string, WorkerTarget> | null = null;
  /** The workers that are waiting to tell of their next allocation. */
  readonly #probed = new WeakSet<Worker>();
  /** For each check that is running, the addresses of the workers that have allocated. */
  readonly #findings = new Set<string[]>();

  constructor(page: Page) {
    this.#page = page;
  }

  async start(): Promise<void> {
    this.#page.on('worker', (worker) => {
      if (this.#findings.size > 0) void this.#probe(worker);
    });
    this.#targets = await followWorkerTargets(this.#page);
  }

  /** Only Chromium lets Playwright into shared and service workers. */
  get reachesAll(): boolean {
    return this.#targets !== null;
  }

  get workers(): Worker[] {
    return [...this.#page.workers(), ...this.#allTargets().filter(({ type }) => type !== 'worker')];
  }

  /** Gives the result of `check`, and the address of a worker that allocated meanwhile, if any did. */
  async during<T>(check: () => Promise<T>): Promise<[T, string | undefined]> {
    const found: string[] = [];
    this.#findings.add(found);
    try {
      const before = this.#allTargets();
      await unlessBlocked(Promise.all(this.workers.map((worker) => this.#probe(worker))));
      const isProbed = (it: WorkerTarget): boolean => it.type === 'worker' || this.#probed.has(it);
      const older = new Set(before.filter(isProbed));
      const result = await check();
      // A new worker may have allocated before its probe arrived, so having a device has to count.
      const urls = this.workers.map((worker) => worker.url());
      const newer = this.#allTargets().filter((it) => !older.has(it) && urls.includes(it.url()));
      const hasDevice = await Promise.all(newer.map(isSeenToHaveDevice));
      return [result, found[0] ?? newer[hasDevice.indexOf(true)]?.url()];
    } finally {
      this.#findings.delete(found);
    }
  }

  #allTargets(): WorkerTarget[] {
    return [...(this.#targets?.values() ?? [])];
  }

  /** Resolves once the probe is in place. It fails in a worker that has ended. */
  async #probe(worker: Worker): Promise<void> {
    if (this.#probed.has(worker)) return;
    this.#probed.add(worker);
    void worker
      .evaluate(`(${String(nextAllocation)})()`)
      .then((allocated) => allocated && this.#findings.forEach((it) => it.push(worker.url())))
      .catch(() => {})
      .finally(() => this.#probed.delete(worker));
    await worker.evaluate('0').catch(() => {});
  }
}

async function isSeenToHaveDevice(worker: WorkerTarget): Promise<boolean> {
  try {
    return (
      !!(await unlessBlocked(worker.evaluate("'GPUDevice' in globalThis"))) &&
      (await worker.hasDevice())
    );
  } catch {
    // It has ended, which freed all that it had.
    return false;
  }
}

async function unlessBlocked<T>(answer: Promise<T>): Promise<T | undefined> {
  const waiting = new AbortController();
  const timeout = delay(MAX_WAIT_MS, undefined, { signal: waiting.signal });
  return Promise.race([answer, timeout]).finally(() => waiting.abort());
}

/** Runs in the worker, so it can use nothing else of this file. */
function nextAllocation(): Promise<boolean> {
  return new Promise((resolve) => {
    // A shared worker has no WebGPU until its script has loaded, and an error before then crashes it.
    if (!('GPUDevice' in globalThis)) return resolve(false);
    type Methods = Record<string, (...args: unknown[]) => unknown>;
    const methods = GPUDevice.prototype as unknown as Methods;
    const originals: Methods = {};
    for (const name of ['createBuffer', 'createTexture', 'createQuerySet']) {
      const original = (originals[name] = methods[name]!);
      methods[name] = function (...args) {
        Object.assign(methods, originals);
        resolve(true);
        return original.apply(this, args);
      };
    }
  });
}
