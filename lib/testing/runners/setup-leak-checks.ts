import { checkFunction, wrongType } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { Check } from '../tracker/check.js';
import { checkTrackOptions, type TrackOptions } from '../tracker/options.js';
import { assertNoLeaks } from '../report/leak-error.js';
import { enter } from './attempt.js';
import { fileOptions, fileSettings, followJest, isDeclaringJestFile } from './circus.js';
import { followMocha } from './mocha.js';
import { followNodeTest } from './node-test.js';
import { SanitizedTest, watchFromNowOn } from './sanitized-test.js';
import { followVitest } from './vitest.js';

export interface LeakCheckHooks extends Omit<TrackOptions, 'device'> {
  readonly beforeEach: (hook: () => void) => unknown;
  readonly afterEach: (hook: () => void) => unknown;
  /**
   * A device on which the raw resources of packages count too, or `'all'`, or a function that gives
   * either for each test. The program's own count on every device.
   */
  readonly device?: TrackOptions['device'] | (() => TrackOptions['device']);
  /**
   * Also fails each test that misuses GPU memory on any device, as `sanitize` does. A list in `ignore`
   * holds for its findings too.
   */
  readonly sanitize?: boolean | undefined;
}

/**
 * Fails each test of Vitest, node:test, Mocha or Jest that holds memory after all its own clean-up.
 * A test that has failed or was skipped is left as it is. Call it before your own `beforeEach`, so
 * that it sees what that makes. Under any other runner, the check ends in `afterEach`.
 *
 * @throws `usage` if a hook is not a function, or for a wrong option.
 * @example
 * ```ts
 * import { afterEach, beforeEach } from 'node:test';
 * import { setupLeakChecks } from 'gpu-ptr/testing';
 *
 * setupLeakChecks({ beforeEach, afterEach });
 * ```
 */
export function setupLeakChecks(hooks: LeakCheckHooks): void {
  checkOptions(hooks);
  const { beforeEach, afterEach, device, raw, ignore, strict, sanitize = false } = hooks;
  checkFunction('beforeEach', beforeEach);
  checkFunction('afterEach', afterEach);
  const others = { raw, ignore, strict };
  checkTrackOptions({ device: typeof device === 'function' ? undefined : device, ...others });
  if (typeof sanitize !== 'boolean') wrongType('sanitize', 'a boolean', sanitize);
  if (sanitize) watchFromNowOn();
  if (sanitize && isDeclaringJestFile()) fileSettings.sanitize = true;
  if (isDeclaringJestFile()) fileOptions.push(others);
  enter(undefined);
  /** The checks that end in `afterEach`. Only the innermost sees a subtest's leaks. */
  const checks: Check[] = [];
  const sanitized: SanitizedTest[] = [];

  // A declared parameter would be a `done` callback to Mocha, and a list of fixtures to Vitest.
  /* eslint-disable prefer-rest-params */
  beforeEach(function (this: unknown) {
    const watched = typeof device === 'function' ? device() : device;
    const options = checkTrackOptions({ device: watched, ...others });
    const context: unknown = arguments[0];
    // An attempt ends by itself, and fails its test if that leaks.
    const attempt =
      followVitest(context) ?? followNodeTest(context) ?? followMocha(this) ?? followJest(this);
    if (sanitize) attempt?.sanitize();
    if (attempt) return attempt.check(options);
    const sees = (): boolean => checks.at(-1) === check;
    const check: Check = new Check({ ...options, anyDevice: true, sees });
    checks.push(check);
    if (sanitize) sanitized.push(new SanitizedTest(sees));
  });

  afterEach(function (this: HookContext | undefined) {
    const [check, test] = [checks.pop(), sanitized.pop()];
    check?.end();
    test?.end();
    if (!check || [this, arguments[0] as HookContext].some(saysFailed)) return;
    const misuse = test?.findMisuse([others]);
    if (misuse) throw misuse;
    assertNoLeaks(check.ledger);
  });
  /* eslint-enable prefer-rest-params */
}

/** How Vitest, Mocha and node:test, in that order, tell a hook that its test has failed. */
interface HookContext {
  readonly task?: { readonly result?: { readonly state: string } };
  readonly currentTest?: { readonly state?: string };
  readonly error?: unknown;
}

function saysFailed(context: HookContext | undefined): boolean {
  const state = context?.task?.result?.state ?? context?.currentTest?.state;
  return !!state?.startsWith('fail') || !!context?.error;
}
