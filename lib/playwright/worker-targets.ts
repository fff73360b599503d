// Reaches workers by Chromium's DevTools protocol, for two things that Playwright lacks: it has no
// object for a shared worker, and no way to search a worker's heap.

import type { CDPSession, Page } from 'playwright-core';

const TYPES = ['worker', 'shared_worker', 'service_worker'];

interface Reply {
  readonly id?: number;
  readonly error?: unknown;
  readonly result?: {
    readonly exceptionDetails?: unknown;
    readonly result?: { readonly objectId?: string; readonly value?: unknown };
    readonly objects?: { readonly description?: string };
  };
}

/** One worker. Its calls reject if it ends, and stay pending while it is blocked. */
export class WorkerTarget {
  readonly #session: CDPSession;
  readonly #targetId: string;
  #url: string;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #attached: Promise<{ sessionId: string }> | undefined;
  #lastId = 0;

  constructor(
    session: CDPSession,
    { targetId, url }: { targetId: string; url: string },
    readonly type: string,
  ) {
    this.#session = session;
    this.#targetId = targetId;
    this.#url = url;
  }

  url(): string {
    return this.#url;
  }

  /** A dedicated worker has no address until its script has loaded. */
  setUrl(url: string): void {
    this.#url = url;
  }

  async evaluate(expression: string): Promise<unknown> {
    return (await this.#call('Runtime.evaluate', { expression, awaitPromise: true }))?.result
      ?.value;
  }

  /** The worker has to have WebGPU. */
  async hasDevice(): Promise<boolean> {
    const prototype = await this.#call('Runtime.evaluate', { expression: 'GPUDevice.prototype' });
    const prototypeObjectId = prototype?.result?.objectId;
    const found = await this.#call('Runtime.queryObjects', { prototypeObjectId });
    return found?.objects?.description !== 'Array(0)';
  }

  receive(reply: Reply): void {
    this.#waiting.get(reply.id ?? 0)?.(reply);
    this.#waiting.delete(reply.id ?? 0);
  }

  end(): void {
    for (const id of this.#waiting.keys()) this.receive({ id, error: 'The worker has ended.' });
  }

  async #call(method: string, params: object): Promise<Reply['result']> {
    const [session, targetId, id] = [this.#session, this.#targetId, ++this.#lastId];
    this.#attached ??= session.send('Target.attachToTarget', { targetId, flatten: false });
    const { sessionId } = await this.#attached;
    const reply = new Promise<Reply>((resolve) => this.#waiting.set(id, resolve));
    const message = JSON.stringify({ id, method, params });
    await session.send('Target.sendMessageToTarget', { sessionId, message });
    const { error, result } = await reply;
    const cause = error ?? result?.exceptionDetails;
    if (cause) throw new Error(`${method} failed in the worker ${this.#url}.`, { cause });
    return result;
  }
}

/** The workers of the page's browser context, kept up to date. Null in a browser other than Chromium. */
export async function followWorkerTargets(
  page: Page,
): Promise<ReadonlyMap<string, WorkerTarget> | null> {
  const context = page.context();
  const session = await context.newCDPSession(page).catch(() => null);
  if (!session) return null;
  const workers = new Map<string, WorkerTarget>();
  const { browserContextId } = (await session.send('Target.getTargetInfo')).targetInfo;
  session.on('Target.targetCreated', ({ targetInfo: info }) => {
    if (!TYPES.includes(info.type) || info.browserContextId !== browserContextId) return;
    workers.set(info.targetId, new WorkerTarget(session, info, info.type));
  });
  session.on('Target.targetInfoChanged', ({ targetInfo: { targetId, url } }) => {
    workers.get(targetId)?.setUrl(url);
  });
  session.on('Target.targetDestroyed', ({ targetId }) => {
    workers.get(targetId)?.end();
    workers.delete(targetId);
  });
  session.on('Target.receivedMessageFromTarget', ({ targetId = '', message }) => {
    workers.get(targetId)?.receive(JSON.parse(message) as Reply);
  });
  await session.send('Target.setDiscoverTargets', { discover: true });
  return workers;
}
