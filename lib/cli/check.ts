// `gpu-ptr check`. The page loads under the sanitizer, so that misuse at the start is found too. Growth and
// churn are measured afterwards, when pools reuse their memory again as they do in production.

import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { PageChecks } from '../playwright/page-checks.js';
import { checkArguments, type CheckArguments } from './arguments.js';
import { launch } from './browser.js';
import { Results } from './results.js';
import { print, printable, progress } from './terminal.js';

type Step = (page: Page) => unknown;

/** How long a page may take to get its device and submit something, as a large model does. */
const MAX_START_MS = 30_000;
/** Each of the three phases takes a third of the time, and this many runs unless memory drifts. */
const RUNS_PER_PHASE = 10;
/** How many more rounds an animation gets to give back what it has grown by. */
const PATIENCE = 12;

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
    await runPhases(page, gpu, step, options, results);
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
  const phaseMs = (1000 * seconds) / 3;
  const step = (): unknown => (given ? given(page) : letFramesRun(page, phaseMs / RUNS_PER_PHASE));
  const load = async (): Promise<void> => {
    const response = await page.goto(url);
    if (response && !response.ok())
      throw new Error(`The server answered with status ${response.status()}.`);
    // With a step of the user's, the app may well wait for that before it starts.
    const deadline = Date.now() + (given ? 0 : MAX_START_MS);
    while (Date.now() < deadline && !(await gpu.hasStarted()) && results.pageErrors.length === 0)
      await delay(100);
    progress('Looking for misuse...');
    const end = Date.now() + phaseMs;
    for (let run = 0; run < 2 || Date.now() < end; run++) await step();
  };
  if (!(await results.record('misuse', gpu.sanitize(load, { ignore })))) return;
  if (gpu.submitCount === 0) return results.giveUp(IDLE);
  progress('Looking for growth...');
  if (!(await results.record('growth', gpu.checkGrowth(step, { ignore }, given ? 0 : PATIENCE))))
    return;
  progress('Looking for churn...');
  const { submitCount } = gpu;
  if (!(await results.record('churn', gpu.checkChurn(step, { ignore })))) return;
  if (gpu.submitCount === submitCount && results.pageErrors.length > 0) results.giveUp(STOPPED);
}

const IDLE =
  'The page has a device, but submitted no work. Give it something to do with --step FILE.';

const STOPPED = 'The page threw an error, and has stopped submitting work.';

/** Software may take longer than that for a frame, so it waits for a few as well. */
async function letFramesRun(page: Page, ms: number): Promise<void> {
  const frames = 'new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))';
  // A page that hangs must not hang the command.
  await Promise.all([delay(ms), page.waitForFunction(`${frames}.then(() => true)`)]);
}

async function loadStep(file: string): Promise<Step> {
  const { default: step } = (await import(pathToFileURL(resolve(file)).href)) as {
    default: unknown;
  };
  if (typeof step === 'function') return step as Step;
  throw new Error(
    `${JSON.stringify(file)} needs a function as its default export, which is given the page.`,
  );
}
