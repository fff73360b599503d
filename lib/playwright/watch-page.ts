import type { Page } from 'playwright-core';
import { hasMethod, wrongType } from '../core/checks.js';
import type { CheckChurnOptions } from '../testing/checks/check-churn.js';
import type { CheckGrowthOptions } from '../testing/checks/check-growth.js';
import type { CheckLeaksOptions } from '../testing/checks/check-leaks.js';
import type { SanitizeOptions } from '../testing/checks/sanitize.js';
import { PageChecks } from './page-checks.js';

/** A `Page` of `@playwright/test`, `playwright` or `playwright-core`, whichever is installed. */
export interface PlaywrightPage {
  addInitScript(script: string): Promise<unknown>;
  exposeBinding(name: string, callback: () => unknown): Promise<unknown>;
}

/**
 * The checks of one page. They see every device in its frames, and report lines of the app's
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
  /**
   * Runs `body`, and rejects with `misuse` if the page meanwhile misused GPU memory, as the `sanitize`
   * of `gpu-ptr/testing` does. `body` may load the page.
   *
   * @throws `usage` for a wrong option.
   */
  sanitize<T>(body: () => T, options?: Omit<SanitizeOptions, 'device'>): Promise<Awaited<T>>;
  /**
   * Runs `step` again and again, and rejects with `churn` if the page keeps making GPU objects, as the
   * `checkChurn` of `gpu-ptr/testing` does.
   *
   * @throws `usage` or `range` for a wrong option.
   */
  checkChurn(step: () => unknown, options?: Omit<CheckChurnOptions, 'device'>): Promise<void>;
  /**
   * The memory report, as one self-contained page, for all the time since `watchPage`. It has what
   * `sanitize` and `checkChurn` have found. For a closed page it ends at the last check.
   */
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
