import type { Page } from 'playwright-core';
import { checkFunction, hasMethod, wrongType } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { assertNoGrowth, checkRounds, runRounds } from '../testing/checks/check-growth.js';
import type { CheckGrowthOptions } from '../testing/checks/check-growth.js';
import { assertPeakWithin, checkMaxPeakBytes } from '../testing/checks/check-leaks.js';
import type { CheckLeaksOptions } from '../testing/checks/check-leaks.js';
import { toHtml } from '../testing/report/html/page.js';
import { assertNoLoss } from '../testing/tracker/devices.js';
import { notIgnored, type LiveAllocation, type Ledger } from '../testing/tracker/ledger.js';
import { checkTrackOptions, type TrackOptions } from '../testing/tracker/options.js';
import { leakError } from '../testing/report/leak-error.js';
import { PageMirror } from './page-mirror.js';
import { WorkerProbes } from './workers.js';

/** A `Page` of `@playwright/test`, `playwright` or `playwright-core`, whichever is installed. */
export interface PlaywrightPage {
  addInitScript(script: string): Promise<unknown>;
  exposeBinding(name: string, callback: () => unknown): Promise<unknown>;
}

/**
 * The leak checks of one page. They see every device in its frames, and report lines of the app's
 * source if it serves source maps. A navigation frees all that the earlier document had.
 *
 * A check rejects with `usage` if the page had no device, or if a worker of any kind allocated GPU
 * memory. It rejects with `device-lost` if a device was lost.
 */
export interface WatchedPage {
  /**
   * Runs `step` again and again, and rejects with `leak` if the page's GPU memory keeps growing, as
   * the `checkGrowth` of `gpu-ptr/testing` does. `step` has to wait until the app has done its work.
   *
   * @throws `usage` or `range` for a wrong option.
   */
  checkGrowth(
    step: () => unknown,
    options?: Omit<CheckGrowthOptions, 'device' | 'raw'>,
  ): Promise<void>;
  /**
   * Runs `body`, and rejects with `leak` if anything that the page made meanwhile is still live.
   *
   * @throws `usage` or `range` for a wrong option.
   */
  checkLeaks<T>(
    body: () => T,
    options?: Omit<CheckLeaksOptions, 'device' | 'raw'>,
  ): Promise<Awaited<T>>;
  /** The memory report, as one self-contained page, for all the time since `watchPage`. */
  toHtml(): Promise<string>;
}

const watched = new WeakMap<PlaywrightPage, Promise<WatchedPage>>();

/**
 * Follows the GPU memory of a page, with no change to the app. Call it before `page.goto`.
 *
 * @throws `usage` if `page` is not Playwright's.
 * @example
 * ```ts
 * import { launchOptions, watchPage } from 'gpu-ptr/playwright';
 * import { chromium } from 'playwright-core';
 *
 * const page = await (await chromium.launch(launchOptions())).newPage();
 * const gpu = await watchPage(page);
 * await page.goto('http://localhost:4173/');
 * await gpu.checkGrowth(() => page.click('#next'));
 * ```
 */
export function watchPage(page: PlaywrightPage): Promise<WatchedPage> {
  if (!hasMethod(page, 'addInitScript') || !hasMethod(page, 'mainFrame')) {
    wrongType('the page', "a Page of Playwright's", page);
  }
  if (!watched.has(page)) watched.set(page, PageChecks.start(page as Page));
  return watched.get(page)!;
}

class PageChecks implements WatchedPage {
  readonly #mirror: PageMirror;
  readonly #workers: WorkerProbes;
  readonly #whole: Ledger;

  private constructor(page: Page) {
    this.#mirror = new PageMirror(page);
    this.#workers = new WorkerProbes(page);
    this.#whole = this.#mirror.openLedger();
  }

  static async start(page: Page): Promise<PageChecks> {
    const checks = new PageChecks(page);
    await Promise.all([checks.#mirror.inject(), checks.#workers.start()]);
    return checks;
  }

  checkGrowth(step: () => unknown, options: CheckGrowthOptions = {}): Promise<void> {
    checkFunction('the step', step);
    checkOptions(options, ['ignore', 'strict', 'warmUp', 'runs']);
    const rounds = checkRounds(options);
    const wanted = checkTrackOptions(options);
    const measure = async (): Promise<LiveAllocation[]> =>
      counting(await this.#allocations(), wanted);
    return (async () => {
      await this.#mirror.update();
      assertNoGrowth(await this.#seeingAll(() => runRounds(step, rounds, measure)), rounds);
    })();
  }

  checkLeaks<T>(body: () => T, options: CheckLeaksOptions = {}): Promise<Awaited<T>> {
    checkFunction('the body', body);
    checkOptions(options, ['ignore', 'strict', 'maxPeakBytes']);
    return this.#checkLeaks(body, checkTrackOptions(options), checkMaxPeakBytes(options));
  }

  async toHtml(): Promise<string> {
    const allocations = counting(await this.#allocations(), {}).filter(isUnfreed);
    const ledger = this.#whole;
    ledger.held.clear();
    for (const { owner, memory } of allocations) ledger.held.set(owner, memory);
    ledger.count(0);
    return toHtml(ledger);
  }

  async #checkLeaks<T>(
    body: () => T,
    options: TrackOptions,
    maxPeakBytes: number,
  ): Promise<Awaited<T>> {
    const mirror = this.#mirror;
    await mirror.update();
    const serials = new Map(mirror.documents.map((document) => [document, document.lastSerial]));
    const ledger = mirror.openLedger();
    const result = await this.#seeingAll(async () => {
      const value = await body();
      await mirror.update();
      return value;
    }).finally(() => mirror.close(ledger));
    const made = mirror.documents.flatMap((each) => each.allocationsAfter(serials.get(each) ?? 0));
    const leaks = counting(made, options).filter(isUnfreed);
    if (leaks.length > 0) throw leakError(leaks);
    assertPeakWithin(ledger, maxPeakBytes);
    return result;
  }

  async #allocations(): Promise<LiveAllocation[]> {
    await this.#mirror.update();
    return this.#mirror.documents.flatMap(({ allocations }) => allocations);
  }

  /**
   * Runs a check, and fails it if there was nothing to see, or if something was out of sight. The
   * mirror has to be up to date.
   */
  async #seeingAll<T>(check: () => Promise<T>): Promise<T> {
    const mirror = this.#mirror;
    const { pastDevices, health } = mirror;
    const [result, worker] = await this.#workers.during(check);
    if (worker) fail('usage', `The worker ${worker} allocates GPU memory. ${ABOUT_WORKERS}`);
    if (!this.#workers.reachesAll && mirror.documents.some((it) => it.hasOutsideWorker)) {
      fail('usage', UNREACHABLE_WORKER);
    }
    assertNoLoss(health, mirror.health, ABOUT_FLAGS);
    const hadDevice =
      mirror.pastDevices > pastDevices || mirror.documents.some(({ hasDevice }) => hasDevice);
    return hadDevice ? result : fail('usage', whyNoDevice(mirror, this.#workers));
  }
}

const ABOUT_WORKERS = 'watchPage cannot see into a worker: call checkGrowth or checkLeaks there.';

const UNREACHABLE_WORKER =
  'The page has a shared or a service worker, and only Chromium can tell whether that allocates GPU ' +
  "memory. Use Chromium, or make the context with serviceWorkers: 'block'.";
const ABOUT_FLAGS = 'Launch Chromium with launchOptions() from gpu-ptr/playwright.';

function whyNoDevice({ page, documents }: PageMirror, { workers: [worker] }: WorkerProbes): string {
  if (documents.length === 0) {
    return 'No document has been loaded since watchPage(page). Call it before page.goto().';
  }
  const start = `The page ${page.url()} made no WebGPU device, so there is nothing to check.`;
  if (!documents.some(({ hasWebGpu }) => hasWebGpu)) {
    return `${start} It has no WebGPU, which needs https or localhost, and a browser that has it.`;
  }
  return worker
    ? `${start} The worker ${worker.url()} may have made one. ${ABOUT_WORKERS}`
    : `${start} Wait until the app has started. ${ABOUT_FLAGS}`;
}

/** The agent's check is always strict, and ignores nothing. */
function counting(
  allocations: readonly LiveAllocation[],
  { ignore, strict }: TrackOptions,
): LiveAllocation[] {
  const onlyIfStrict = ({ memory: { kind, label } }: LiveAllocation): boolean =>
    kind === 'resource' || (kind === 'policy' && label === 'Batch');
  return notIgnored(
    allocations.filter((allocation) => strict || !onlyIfStrict(allocation)),
    { ignore },
  );
}

function isUnfreed({ owner }: LiveAllocation): boolean {
  return !owner.isStandIn;
}
