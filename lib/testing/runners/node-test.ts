// After a test's body, node:test runs `afterEach` and the test's own `after` hooks, and then aborts the
// test's signal, whose listeners may still free memory. No hook comes later than that, so the verdict
// is given in `postRun`, the method of node:test's own class that reports a test however it ended.

import { hasMethod } from '../../core/checks.js';
import { patch } from '../../device/patch.js';
import { builtinModule } from '../tracker/async-scope.js';
import { Attempt, runAs, runningAttempt, runningAttempts } from './attempt.js';

interface NodeTestContext {
  readonly signal: AbortSignal;
  /** The names of its suites and parents and its own, joined by " > ". */
  readonly fullName: string;
}

/** node:test's own record of a test, a suite or a hook. */
interface NodeTest {
  readonly signal: AbortSignal;
  readonly hookType?: string;
  readonly passed: boolean;
  readonly skipped: boolean;
  readonly error: unknown;
  readonly parent: NodeTest | null;
  fail(error: Error): void;
}

const names = new WeakMap<Attempt, string>();
let followsTests = false;

/** The attempt of the test whose `beforeEach` is running, if it is node:test that called the hook. */
export function followNodeTest(argument: unknown): Attempt | undefined {
  if (!hasMethod(argument, 'after')) return undefined;
  const context = argument as NodeTestContext;
  const hook = builtinModule('node:async_hooks')?.executionAsyncResource() as NodeTest | undefined;
  if (hook?.hookType !== 'beforeEach' || !hasMethod(hook, 'postRun')) return undefined;
  if (!followsTests) {
    followsTests = true;
    // A hook's class is a subclass of that of the tests.
    const tests = Object.getPrototypeOf(Object.getPrototypeOf(hook)) as object;
    followCalls(tests);
    judgeBeforeReport(tests);
  }
  return runningAttempt(context.signal) ?? begin(context);
}

function begin(context: NodeTestContext): Attempt {
  const attempt = new Attempt(context.signal, markOverlap(context));
  names.set(attempt, context.fullName);
  return attempt;
}

function judgeBeforeReport(tests: object): void {
  patch(
    tests,
    'postRun',
    (postRun) =>
      function (...args) {
        const test = this as NodeTest;
        const leak = runningAttempt(test.signal)?.end(test.passed && !test.error && !test.skipped);
        // Reporters expect the error that a test threw to be the cause of one such as this.
        const failure = { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure' };
        if (leak) test.fail(Object.assign(new Error(leak.message, { cause: leak }), failure));
        return postRun.apply(this, args);
      },
  );
}

/** Marks the running tests that are not this one's parents or subtests, and says if there are any. */
function markOverlap({ fullName }: NodeTestContext): boolean {
  const contains = (outer: string, inner: string): boolean =>
    `${inner} > `.startsWith(`${outer} > `);
  const others = runningAttempts().filter((attempt) => {
    const name = names.get(attempt) ?? fullName;
    return !contains(name, fullName) && !contains(fullName, name);
  });
  for (const other of others) other.concurrent = true;
  return others.length > 0;
}

/**
 * A hook cannot wrap a body. But node:test calls each body and hook through `runInAsyncScope`, with
 * the test's context.
 */
function followCalls(tests: object): void {
  patch(
    tests,
    'runInAsyncScope',
    (run) =>
      function (body: (...args: unknown[]) => unknown, ...rest) {
        const context = rest[1] as NodeTestContext | undefined;
        // Only a body has a parent. The context of a top-level hook has no `fullName` on Node 20.
        const isBody = !!(this as NodeTest).parent && !(this as NodeTest).hookType;
        const followed = function (this: unknown, ...args: unknown[]): unknown {
          // A test of a suite that is not checked may run beside one that is.
          if (isBody && context?.fullName) markOverlap(context);
          return runAs(context && runningAttempt(context.signal), () => body.apply(this, args));
        };
        return Reflect.apply(run, this, [followed, ...rest]) as unknown;
      },
  );
}
