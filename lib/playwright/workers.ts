// Playwright cannot run a script in a worker before the app's own, so a worker's memory cannot be
// followed. A check only finds out whether a worker allocates, so that it does not pass in silence.

import { setTimeout as delay } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import { SharedWorkers, type ReachableWorker } from './shared-workers.js';

/** A worker may be blocked for good, as a thread pool's are. */
const MAX_WAIT_MS = 1000;

/** Probes the page's dedicated workers, and the shared and service workers of its context. */
export class WorkerProbes {
  readonly #page: Page;
  #shared: SharedWorkers | null = null;
  /** The workers that are waiting to tell of their next allocation. */
  readonly #probed = new WeakSet<ReachableWorker>();
  readonly #listeners = new Set<(url: string) => void>();

  constructor(page: Page) {
    this.#page = page;
  }

  async start(): Promise<void> {
    const page = this.#page;
    const started = (worker: ReachableWorker): void => {
      if (this.#listeners.size > 0) void this.#probe(worker);
    };
    page.on('worker', started);
    page.context().on('serviceworker', started);
    page.once('close', () => page.context().off('serviceworker', started));
    this.#shared = await SharedWorkers.follow(page, started);
  }

  /** Only Chromium lets Playwright into shared and service workers. */
  get reachesAll(): boolean {
    return this.#shared !== null;
  }

  get workers(): ReachableWorker[] {
    const page = this.#page;
    return [...page.workers(), ...page.context().serviceWorkers(), ...(this.#shared?.all ?? [])];
  }

  /** Tells `listener` of workers that allocate, until the function that it gives is called. */
  async listen(listener: (url: string) => void): Promise<() => void> {
    this.#listeners.add(listener);
    const waiting = new AbortController();
    await Promise.race([
      Promise.all(this.workers.map((worker) => this.#probe(worker))),
      delay(MAX_WAIT_MS, undefined, { signal: waiting.signal }),
    ]);
    waiting.abort();
    return () => this.#listeners.delete(listener);
  }

  /** Resolves once the probe is in place. Evaluating fails only if the worker has ended. */
  async #probe(worker: ReachableWorker): Promise<void> {
    if (this.#probed.has(worker)) return;
    this.#probed.add(worker);
    worker.evaluate(`(${String(nextAllocation)})()`).then(
      () => {
        this.#probed.delete(worker);
        for (const listener of this.#listeners) listener(worker.url());
      },
      () => {},
    );
    await worker.evaluate('0').catch(() => {});
  }
}

/** Runs in the worker, so it can use nothing else of this file. */
function nextAllocation(): Promise<void> {
  return new Promise((resolve) => {
    if (!('GPUDevice' in globalThis)) return;
    type Methods = Record<string, (...args: unknown[]) => unknown>;
    const methods = GPUDevice.prototype as unknown as Methods;
    const originals: Methods = {};
    for (const name of ['createBuffer', 'createTexture', 'createQuerySet']) {
      const original = (originals[name] = methods[name]!);
      methods[name] = function (...args) {
        Object.assign(methods, originals);
        resolve();
        return original.apply(this, args);
      };
    }
  });
}
