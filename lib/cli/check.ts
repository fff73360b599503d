// `gpu-ptr check`. The sanitizer watches from before the page loads until the end. Meanwhile the page warms
// up, and then growth and churn are measured in turn.

import { writeFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import { printable } from '../core/errors.js';
import { PageChecks } from '../playwright/page-checks.js';
import { checkArguments, type CheckArguments } from './arguments.js';
import { launch } from './browser.js';
import { Results } from './results.js';
import { letFramesRun, loadStep, type Step } from './step.js';
import { print, progress } from './terminal.js';
import { hangs } from './watchdog.js';

/** How long a page may take to get its device and submit something, as a large model does. */
const MAX_START_MS = 30_000;
/** How long its script may run without a pause. This is less than Playwright's own timeouts. */
const MAX_BUSY_MS = 20_000;

/** Without a step, the time is this many runs: 2 to warm up, 8 for growth and 2 for churn. */
const RUNS = 12;
const TIMED_GROWTH = { warmUp: 0, runs: 4 };
const TIMED_CHURN = { warmUp: 0, runs: 1 };
/** For how many more runs it watches what has grown, to see whether that is given back. */
const PATIENCE = 18;

/** Gives the exit status. It throws for a wrong argument, and if no browser can be started. */
export async function check(args: string[]): Promise<number> {
  const options = checkArguments(args);
  const step = options.step === undefined ? undefined : await loadStep(options.step);
  progress('Starting Chromium...');
  const { browser, adapter } = await launch(options.browser);
  const results = new Results(options.url, adapter, options.strict);
  try {
    const page = await browser.newPage();
    page.on('pageerror', (error) => results.addPageError(error));
    const gpu = await PageChecks.start(page);
    progress(`Opening ${options.url} on ${adapter}...`);
    const phases = runPhases(page, gpu, step, options, results);
    if (await Promise.race([phases, hangs(page, MAX_BUSY_MS)])) {
      // That makes each waiting call fail, and the checks then give what they have found.
      await page.context().close();
      await phases;
      results.giveUp(HUNG);
    }
    print(results.toText());
    if (options.json)
      writeFileSync(options.json, `${printable(JSON.stringify(results, null, 2))}\n`);
    if (options.html) writeFileSync(options.html, await gpu.toHtml());
  } finally {
    await browser.close();
  }
  return results.status;
}

async function runPhases(
  page: Page,
  gpu: PageChecks,
  given: Step | undefined,
  options: CheckArguments,
  results: Results,
): Promise<void> {
  const { url, seconds, ignore } = options;
  const step = (): unknown => (given ?? letFramesRun((1000 * seconds) / RUNS))(page);
  /** Why finding nothing would mean nothing. */
  let doubt: string | undefined;
  const watch = async (): Promise<void> => {
    const response = await page.goto(url);
    if (response && !response.ok())
      throw new Error(`The server answered with status ${response.status()}.`);
    // With a step of the user's, the app may well wait for that before it starts.
    const deadline = Date.now() + (given ? 0 : MAX_START_MS);
    while (Date.now() < deadline && !(await gpu.hasStarted()) && results.pageErrors.length === 0)
      await delay(100);
    progress('Looking for misuse...');
    const end = Date.now() + (given ? (1000 * seconds) / 3 : 0);
    for (let run = 0; run < 2 || Date.now() < end; run++) await step();
    if (!(await gpu.hasStarted())) return void (doubt = IDLE);

    progress('Looking for growth...');
    const growth = given
      ? gpu.checkGrowth(step, { ignore })
      : gpu.checkGrowth(step, { ignore, ...TIMED_GROWTH }, PATIENCE);
    if (!(await results.record('growth', growth))) return;
    progress('Looking for churn...');
    const { submitCount } = gpu;
    const churn = gpu.checkChurn(step, { ignore, ...(!given && TIMED_CHURN) });
    if (!(await results.record('churn', churn))) return;
    if (gpu.submitCount === submitCount && results.pageErrors.length > 0) doubt = STOPPED;
  };
  if ((await results.record('misuse', gpu.sanitize(watch, { ignore }))) && doubt)
    results.giveUp(doubt);
}

const IDLE =
  'The page has a device, but submitted no work. Give it something to do with --step FILE.';

const STOPPED = 'The page threw an error, and has stopped submitting work.';

const HUNG = `The page hangs. It has not answered for ${MAX_BUSY_MS / 1000} seconds, as when its script never ends.`;
