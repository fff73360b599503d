// The checks of one watched page. watch-page.ts has their contract.

import type { Page } from 'playwright-core';
import { checkFunction } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { steadyChurn, type CheckChurnOptions } from '../testing/checks/check-churn.js';
import { checkRounds, findGrowth, type Sample } from '../testing/checks/check-growth.js';
import type { CheckGrowthOptions } from '../testing/checks/check-growth.js';
import { assertPeakWithin, checkMaxPeakBytes } from '../testing/checks/check-leaks.js';
import type { CheckLeaksOptions } from '../testing/checks/check-leaks.js';
import {
  checkSanitizeOptions,
  verdictOf,
  type SanitizeOptions,
} from '../testing/checks/sanitize.js';
import { ADVICE } from '../testing/report/advice.js';
import { churnError } from '../testing/report/finding-error.js';
import { merged, Tally, withoutIgnored, type Sighting } from '../testing/sanitizer/tally.js';
import { toHtml } from '../testing/report/html/page.js';
import { assertNoLoss } from '../testing/tracker/devices.js';
import { notIgnored, type LiveAllocation, type Ledger } from '../testing/tracker/ledger.js';
import { checkTrackOptions, type TrackOptions } from '../testing/tracker/options.js';
import { leakError } from '../testing/report/leak-error.js';
import { PageMirror } from './page-mirror.js';
import type { Mode } from './protocol.js';
import { WorkerProbes } from './workers.js';

export class PageChecks {
  readonly #mirror: PageMirror;
  readonly #workers: WorkerProbes;
  readonly #whole: Ledger;
  /** What the lifetime checks have seen, for the memory report. */
  readonly #seen = new Tally();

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

  get submitCount(): number {
    return this.#mirror.submitCount;
  }

  /** Whether a page that is being sanitized has submitted work, or can no longer be expected to. */
  async hasStarted(): Promise<boolean> {
    await this.#mirror.update();
    return this.submitCount > 0 || this.#mirror.health.lost > 0;
  }

  checkGrowth(step: () => unknown, options: CheckGrowthOptions = {}, patience = 0): Promise<void> {
    checkFunction('the step', step);
    checkOptions(options, ['ignore', 'strict', 'warmUp', 'runs']);
    const rounds = { ...checkRounds(options), patience };
    const wanted = checkTrackOptions(options);
    const mirror = this.#mirror;
    let stop: (() => Promise<void>) | undefined;
    const measure = async (): Promise<Sample> => {
      // What only the warm-up uses is not left behind by a run.
      const allocations = counting(await this.#allocations(stop !== undefined), wanted);
      stop ??= await mirror.startMode('growth');
      return { allocations, abandoned: mirror.documents.flatMap(({ abandoned }) => abandoned) };
    };
    return (async () => {
      await mirror.update();
      const growth = await this.#seeingAll(() =>
        findGrowth(step, rounds, measure, wanted.ignore).finally(() => stop?.()),
      );
      if (growth) throw growth;
    })();
  }

  sanitize<T>(body: () => T, options: SanitizeOptions = {}): Promise<Awaited<T>> {
    checkFunction('the body', body);
    checkOptions(options, ['ignore']);
    const { ignore } = checkSanitizeOptions(options);
    return (async (): Promise<Awaited<T>> => {
      const tally = new Tally();
      const [outcome] = await Promise.allSettled([this.#inMode('sanitize', tally, body)]);
      return verdictOf<Awaited<T>>(
        this.#shown(merged(withoutIgnored(tally.list(), ignore))),
        outcome,
      );
    })();
  }

  checkChurn(step: () => unknown, options: CheckChurnOptions = {}): Promise<void> {
    checkFunction('the step', step);
    checkOptions(options, ['ignore', 'warmUp', 'runs']);
    const rounds = checkRounds(options);
    const { ignore } = checkSanitizeOptions(options);
    const tally = new Tally();
    const madeSince = (): Promise<Sighting[]> => this.#mirror.update().then(() => tally.drain());
    return (async () => {
      const churn = await this.#inMode('churn', tally, () =>
        steadyChurn(step, rounds, madeSince, ignore),
      );
      if (churn.length > 0) throw churnError(this.#shown(churn), rounds);
    })();
  }

  checkLeaks<T>(body: () => T, options: CheckLeaksOptions = {}): Promise<Awaited<T>> {
    checkFunction('the body', body);
    checkOptions(options, ['ignore', 'strict', 'maxPeakBytes']);
    return this.#checkLeaks(body, checkTrackOptions(options), checkMaxPeakBytes(options));
  }

  async toHtml(): Promise<string> {
    const { page, documents } = this.#mirror;
    const all = page.isClosed()
      ? documents.flatMap((each) => each.allocations)
      : await this.#allocations();
    const allocations = counting(all, {}).filter(isUnfreed);
    const ledger = this.#whole;
    ledger.held.clear();
    for (const { owner, memory } of allocations) ledger.held.set(owner, memory);
    ledger.count(0);
    return toHtml(ledger, this.#seen.list());
  }

  async #inMode<T>(mode: Mode, tally: Tally, body: () => T): Promise<Awaited<T>> {
    await this.#mirror.update();
    return await this.#seeingAll(async (): Promise<Awaited<T>> => {
      const stop = await this.#mirror.startMode(mode, (sighting) => tally.add(sighting));
      try {
        return await body();
      } finally {
        await stop();
      }
    });
  }

  #shown(sightings: Sighting[]): Sighting[] {
    for (const sighting of sightings) this.#seen.add(sighting);
    return sightings;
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

  async #allocations(endsRound = false): Promise<LiveAllocation[]> {
    await this.#mirror.update(endsRound);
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
    if (worker) fail('usage', `The worker ${worker} allocates GPU memory. ${ADVICE.workers}`);
    if (!this.#workers.reachesAll && mirror.documents.some((it) => it.hasOutsideWorker)) {
      fail('usage', UNREACHABLE_WORKER);
    }
    assertNoLoss(health, mirror.health, ADVICE.launch);
    const hadDevice =
      mirror.pastDevices > pastDevices || mirror.documents.some(({ hasDevice }) => hasDevice);
    return hadDevice ? result : fail('usage', whyNoDevice(mirror, this.#workers));
  }
}

const UNREACHABLE_WORKER =
  'The page has a shared or a service worker, and only Chromium can tell whether that allocates GPU ' +
  "memory. Use Chromium, or make the context with serviceWorkers: 'block'.";

function whyNoDevice({ page, documents }: PageMirror, { workers: [worker] }: WorkerProbes): string {
  if (documents.length === 0) {
    return 'No document has been loaded since watchPage(page). Call it before page.goto().';
  }
  const start = `The page ${page.url()} made no WebGPU device, so there is nothing to check.`;
  if (!documents.some(({ hasWebGpu }) => hasWebGpu)) {
    return `${start} It has no WebGPU, which needs https or localhost, and a browser that has it.`;
  }
  return worker
    ? `${start} The worker ${worker.url()} may have made one. ${ADVICE.workers}`
    : `${start} Wait until the app has started. ${ADVICE.launch}`;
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
