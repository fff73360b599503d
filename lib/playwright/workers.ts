// Playwright cannot run a script in a worker before the app's own, so a worker's memory cannot be
// followed. A check only finds out whether a worker allocates, so that it does not pass in silence.

import type { Page, Worker } from 'playwright-core';

export class WorkerProbes {
  readonly #page: Page;
  /** The workers that are waiting to tell of their next allocation. */
  readonly #probed = new WeakSet<Worker>();
  readonly #listeners = new Set<(url: string) => void>();

  constructor(page: Page) {
    this.#page = page;
    page.on('worker', (worker) => this.#listeners.size > 0 && this.#probe(worker));
  }

  /** Tells `listener` of workers that allocate, until the function that it gives is called. */
  listen(listener: (url: string) => void): () => void {
    this.#listeners.add(listener);
    for (const worker of this.#page.workers()) this.#probe(worker);
    return () => this.#listeners.delete(listener);
  }

  /** Nothing waits for a probe, since a worker may be blocked for good, as a thread pool's are. */
  #probe(worker: Worker): void {
    if (this.#probed.has(worker)) return;
    this.#probed.add(worker);
    worker.evaluate(nextAllocation).then(
      () => {
        this.#probed.delete(worker);
        for (const listener of this.#listeners) listener(worker.url());
      },
      // The worker has ended.
      () => {},
    );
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
