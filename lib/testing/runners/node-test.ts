// After a test's body, node:test runs `afterEach` and then the test's own `after` hooks. Some versions
// leave out the first if the test called `skip`. All abort the test's signal however the test ended.

import { hasMethod } from '../../core/checks.js';
import { patch } from '../../device/patch.js';
import { asyncHooks } from '../tracker/async-scope.js';
import { Attempt, runAs, runningAttempt, runningAttempts } from './attempt.js';

interface NodeTestContext {
  readonly signal: AbortSignal;
  /** The names of its suites and parents and its own, joined by " > ". */
  readonly fullName: string;
  readonly error: unknown;
  after(hook: () => void): void;
}

const names = new WeakMap<Attempt, string>();
const verdicts = new WeakMap<NodeTestContext, () => void>();
let followsCalls = false;

/** The attempt of the test whose `beforeEach` is running, if it is node:test that called the hook. */
export function followNodeTest(argument: unknown): Attempt | undefined {
  if (!hasMethod(argument, 'after')) return undefined;
  const context = argument as NodeTestContext;
  const hook: { hookType?: string } | undefined = asyncHooks?.executionAsyncResource();
  if (hook?.hookType !== 'beforeEach') return undefined;
  if (!followsCalls) followCalls(hook);
  return runningAttempt(context.signal) ?? begin(context);
}

/**
 * Call it in `afterEach`. It makes the verdict the test's last `after` hook, and keeps it last. That
 * cannot wait until those hooks run, since Node 22.12 ignores one that is added by then.
 */
export function judgeNodeTestLast(argument: unknown): void {
  const context = argument as NodeTestContext;
  const verdict = verdicts.get(context);
  if (!verdict) return;
  verdicts.delete(context);
  const after = context.after.bind(context);
  let added = 0;
  const addVerdict = (): void => {
    const place = ++added;
    after(() => place === added && verdict());
  };
  addVerdict();
  patch(context, 'after', (original) => (...args) => {
    original.apply(context, args);
    addVerdict();
  });
}

function begin(context: NodeTestContext): Attempt {
  const attempt = new Attempt(context.signal, markOverlap(context));
  names.set(attempt, context.fullName);

  let skipped = false;
  patch(context, 'skip', (skip) => (...args) => {
    skipped = true;
    return skip.apply(context, args);
  });
  verdicts.set(context, () => {
    const leak = attempt.end(!context.error && !skipped);
    if (leak) throw leak;
  });
  context.signal.addEventListener('abort', () => attempt.end(false));
  return attempt;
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
 * A hook cannot wrap a body. But node:test calls each body and hook through `runInAsyncScope` of one
 * class, with the test's context, and `hook` is of a subclass of it.
 */
function followCalls(hook: object): void {
  followsCalls = true;
  const tests = Object.getPrototypeOf(Object.getPrototypeOf(hook)) as object;
  patch(
    tests,
    'runInAsyncScope',
    (run) =>
      function (body: (...args: unknown[]) => unknown, ...rest) {
        const context = rest[1] as NodeTestContext | undefined;
        const followed = function (this: unknown, ...args: unknown[]): unknown {
          // A test of a suite that is not checked may run beside one that is.
          if (context?.fullName) markOverlap(context);
          return runAs(context && runningAttempt(context.signal), () => body.apply(this, args));
        };
        return Reflect.apply(run, this, [followed, ...rest]) as unknown;
      },
  );
}
