// A page whose script never returns answers no call of Playwright's, and most of those have no timeout.

import { setTimeout as delay } from 'node:timers/promises';
import type { Page } from 'playwright-core';

/** Resolves with true once the page has left a call unanswered for `limitMs`, or with false when it closes. */
export async function hangs(
  page: Pick<Page, 'evaluate' | 'isClosed'>,
  limitMs: number,
): Promise<boolean> {
  // Neither timer may keep the command running.
  const after = (ms: number): Promise<true> => delay(ms, true, { ref: false });
  while (!page.isClosed()) {
    // A navigation makes the call fail, which is an answer too.
    const answered = page.evaluate('false').catch(() => false);
    if (await Promise.race([answered, after(limitMs)])) return true;
    await after(limitMs / 20);
  }
  return false;
}
