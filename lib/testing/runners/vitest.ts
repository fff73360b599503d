// After a test's body, Vitest runs `afterEach`, the functions that `beforeEach` returned, the teardown
// of fixtures, `onTestFinished`, and last the second half of `aroundEach` and its fixtures' teardown.

import { hasMethod } from '../../core/checks.js';
import { patch } from '../../device/patch.js';
import { Attempt, enter, runningAttempt } from './attempt.js';

interface Result {
  state: string;
  errors?: { readonly message: string }[] | undefined;
}

interface Task {
  readonly concurrent?: boolean;
  readonly suite?: Task;
}

interface VitestContext {
  readonly task: Task & { fails?: boolean; result: Result; onFinished: unknown[] };
  readonly signal?: AbortSignal;
  onTestFinished(hook: () => void): void;
}

/** The attempt of the test whose `beforeEach` is running, if it is Vitest that called the hook. */
export function followVitest(argument: unknown): Attempt | undefined {
  if (!hasMethod(argument, 'onTestFinished')) return undefined;
  const context = argument as VitestContext;
  return runningAttempt(context.task) ?? begin(context);
}

function begin(context: VitestContext): Attempt {
  const { task, signal } = context;
  const attempt = new Attempt(task);
  for (let level: Task | undefined = task; level; level = level.suite) {
    attempt.concurrent ||= level.concurrent === true;
  }

  // A hook cannot wrap the body, but Vitest listens to the signal just before it calls the body.
  const restore =
    signal &&
    patch(signal, 'addEventListener', (listen) => (...args) => {
      enter(attempt);
      return listen.apply(signal, args);
    });

  context.onTestFinished(() => {
    restore?.();
    // A leak must not stand in for the failure that `test.fails` asks for.
    const passed = task.result.state === 'pass' && !task.fails;
    const leak = passed && attempt.findLeak();
    if (!leak) return void attempt.end(passed);
    reviewAfterAroundEach(task.result, attempt, leak);
    throw leak;
  });
  // These hooks run last to first, and an earlier `beforeEach` may have added some.
  task.onFinished.unshift(task.onFinished.pop());
  return attempt;
}

/**
 * Takes the failure back if `aroundEach` frees the memory. No hook comes that late, but the next thing
 * that Vitest does is to read whether the test was skipped. Were it not to, the failure would stand.
 */
function reviewAfterAroundEach(result: Result, attempt: Attempt, { message }: Error): void {
  const earlierErrors = result.errors?.length ?? 0;
  const set = (value?: boolean): void => {
    Object.defineProperty(result, 'pending', { value, writable: true, enumerable: true });
  };
  const get = (): void => {
    set();
    const errors = result.errors ?? [];
    const leak = attempt.end(true);
    if (leak?.message === message) return;
    if (leak) return void Object.assign(errors[earlierErrors]!, described(leak));
    errors.splice(earlierErrors, 1);
    if (errors.length === earlierErrors) result.state = 'pass';
    if (errors.length === 0) result.errors = undefined;
  };
  Object.defineProperty(result, 'pending', { get, set, configurable: true, enumerable: false });
}

/** An error's own members, as Vitest keeps them. */
function described(error: Error): object {
  return { ...error, message: error.message, stack: error.stack };
}
