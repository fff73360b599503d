import { checkDevice, checkFunction } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { Check } from './check.js';
import { assertNoLeaks } from './report.js';

export interface LeakCheckHooks {
  readonly beforeEach: (hook: () => void) => unknown;
  readonly afterEach: (hook: () => void) => unknown;
  /** A device to watch besides those from `openDevice`, or a function that gives it for each test. */
  readonly device?: GPUDevice | (() => GPUDevice | undefined) | undefined;
}

/** How Vitest and node:test, in that order, tell a hook that its test has failed. */
interface TestContext {
  readonly task?: { readonly result?: { readonly state: string } };
  readonly error?: unknown;
}

/** How Mocha does. */
interface MochaContext {
  readonly currentTest?: { readonly state?: string };
}

/**
 * Fails each test that leaks, through the hooks of Vitest, node:test or Mocha. Tests have to run one
 * at a time. The check stays quiet when the test has already failed.
 */
export function setupLeakChecks(hooks: LeakCheckHooks): void {
  checkOptions(hooks);
  const { beforeEach, afterEach, device } = hooks;
  checkFunction('beforeEach', beforeEach);
  checkFunction('afterEach', afterEach);
  if (device !== undefined && typeof device !== 'function') checkDevice(device);
  // A subtest's hooks run inside its parent's, and only the innermost check should see its leaks.
  const checks: Check[] = [];

  beforeEach(() => {
    const check: Check = new Check({
      device: typeof device === 'function' ? device() : device,
      openedDevices: true,
      sees: () => checks.at(-1) === check,
    });
    checks.push(check);
  });

  afterEach(function (this: MochaContext | undefined) {
    // A declared parameter would be a `done` callback to Mocha, and a list of fixtures to Vitest.
    // eslint-disable-next-line prefer-rest-params
    const context = arguments[0] as TestContext | undefined;
    const state = context?.task?.result?.state ?? this?.currentTest?.state;
    const check = checks.pop();
    check?.end();
    if (check && !state?.startsWith('fail') && !context?.error) assertNoLeaks(check.ledger);
  });
}
