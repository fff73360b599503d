// Playwright has no object for a shared worker, so this reaches them by Chromium's DevTools protocol.

import type { CDPSession, Page } from 'playwright-core';

/** What the checks need of a worker of any kind. */
export interface ReachableWorker {
  url(): string;
  /** Resolves once the expression's promise has. It may never settle if the worker ends. */
  evaluate(expression: string): Promise<unknown>;
}

export class SharedWorkers {
  readonly #session: CDPSession;
  readonly #workers = new Map<string, ReachableWorker>();
  readonly #replies = new Map<number, (isFulfilled: boolean) => void>();
  #lastId = 0;

  private constructor(session: CDPSession) {
    this.#session = session;
  }

  /** Follows those of the page's browser context. It gives null in a browser other than Chromium. */
  static async follow(
    page: Page,
    started: (worker: ReachableWorker) => void,
  ): Promise<SharedWorkers | null> {
    const session = await page
      .context()
      .newCDPSession(page)
      .catch(() => null);
    if (!session) return null;
    const workers = new SharedWorkers(session);
    const { browserContextId } = (await session.send('Target.getTargetInfo')).targetInfo;
    session.on('Target.targetCreated', ({ targetInfo: target }) => {
      if (target.type !== 'shared_worker' || target.browserContextId !== browserContextId) return;
      started(workers.#add(target.targetId, target.url));
    });
    session.on('Target.targetDestroyed', ({ targetId }) => workers.#workers.delete(targetId));
    session.on('Target.receivedMessageFromTarget', ({ message }) => workers.#receive(message));
    await session.send('Target.setDiscoverTargets', { discover: true });
    return workers;
  }

  get all(): ReachableWorker[] {
    return [...this.#workers.values()];
  }

  #add(targetId: string, url: string): ReachableWorker {
    let attached: Promise<{ sessionId: string }> | undefined;
    const evaluate = async (expression: string): Promise<void> => {
      attached ??= this.#session.send('Target.attachToTarget', { targetId, flatten: false });
      const { sessionId } = await attached;
      const id = ++this.#lastId;
      const reply = new Promise<boolean>((resolve) => this.#replies.set(id, resolve));
      const params = { expression, awaitPromise: true };
      const message = JSON.stringify({ id, method: 'Runtime.evaluate', params });
      await this.#session.send('Target.sendMessageToTarget', { sessionId, message });
      if (!(await reply)) throw new Error(`The worker ${url} has ended.`);
    };
    const worker = { url: () => url, evaluate };
    this.#workers.set(targetId, worker);
    return worker;
  }

  #receive(message: string): void {
    const { id = 0, error } = JSON.parse(message) as { id?: number; error?: unknown };
    this.#replies.get(id)?.(error === undefined);
    this.#replies.delete(id);
  }
}
