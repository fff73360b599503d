// Mocha announces that a test has passed before it runs `afterEach`, and it gives up the suite when a
// hook throws. So the announcement is held back until the hooks have run, and a leak replaces it.

import { patch } from '../../device/patch.js';
import { Attempt, enter, runningAttempt } from './attempt.js';

interface MochaTest {
  readonly state?: string;
}

interface MochaContext {
  /** The hook that is running. */
  readonly test?: { readonly title?: string };
  readonly currentTest?: MochaTest;
}

interface Runner {
  emit(event: string, test: MochaTest): unknown;
  fail(test: MochaTest, error: Error): void;
}

type HooksDone = (hookError?: unknown, suite?: unknown) => void;

/** The attempt of the test whose `beforeEach` is running, if it is Mocha that called the hook. */
export function followMocha(self: unknown): Attempt | undefined {
  const { test: hook, currentTest: test } = (self ?? {}) as MochaContext;
  if (!test || !hook?.title?.startsWith('"before each" hook')) return undefined;
  return runningAttempt(test) ?? begin(test);
}

function begin(test: MochaTest): Attempt {
  const attempt = new Attempt(test);
  // Each hook and body is started by a callback of the one before, so this reaches them all.
  enter(attempt);
  withRunner(test, (runner) => judgeAfterHooks(runner, test, attempt));
  return attempt;
}

/** Hooks are not given the runner, but it emits an event as soon as this hook returns. */
function withRunner(test: MochaTest, use: (runner: Runner) => void): void {
  let emitters = test;
  while (!Object.hasOwn(emitters, 'emit')) emitters = Object.getPrototypeOf(emitters) as object;
  const restore = patch(
    emitters,
    'emit',
    (emit) =>
      function (...args) {
        if (args[0] === 'hook end') {
          restore();
          use(this as Runner);
        }
        return emit.apply(this, args);
      },
  );
}

function judgeAfterHooks(runner: Runner, test: MochaTest, attempt: Attempt): void {
  let passHeld = false;
  const restoreEmit = patch(runner, 'emit', (emit) => (...args) => {
    const [event, subject] = args as unknown[];
    passHeld ||= subject === test && event === 'pass';
    const held = passHeld && subject === test && (event === 'pass' || event === 'test end');
    return held || emit.apply(runner, args);
  });

  // However a test ends, this is the method that runs its `afterEach` hooks.
  const restoreHookUp = patch(runner, 'hookUp', (hookUp) => (name: string, done: HooksDone) => {
    restoreHookUp();
    const judge: HooksDone = (hookError, suite) => {
      restoreEmit();
      enter(undefined);
      const leak = attempt.end(test.state === 'passed' && !hookError);
      if (leak) runner.fail(test, leak);
      else if (passHeld) runner.emit('pass', test);
      if (passHeld) runner.emit('test end', test);
      done(hookError, suite);
    };
    Reflect.apply(hookUp, runner, [name, judge]);
  });
}
