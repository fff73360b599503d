// Jest's public hooks cannot run last, say whether a test has failed, or reach a concurrent test. So
// this goes by the parts of jest-circus's state that are the same in Jest 29 and 30.

import { patch } from '../../device/patch.js';
import type { TrackOptions } from '../tracker/options.js';
import { Attempt, runAs, runningAttempt } from './attempt.js';

export interface CircusTest {
  readonly type: 'test';
  readonly concurrent: boolean;
  readonly failing: boolean;
  readonly errors: unknown[];
  status?: string | null;
  fn: () => unknown;
}

export interface CircusBlock {
  readonly type: 'describeBlock';
  readonly hooks: { readonly type: string; readonly fn: unknown }[];
  readonly children: readonly (CircusBlock | CircusTest)[];
}

interface CircusState {
  readonly rootDescribeBlock: CircusBlock;
  readonly currentDescribeBlock: CircusBlock;
  readonly currentlyRunningTest?: CircusTest | null;
}

export function circusState(): CircusState | undefined {
  const key = Object.getOwnPropertySymbols(globalThis).find(
    ({ description }) => description === 'JEST_STATE_SYMBOL',
  );
  return key && (Reflect.get(globalThis, key) as CircusState);
}

/** The options of each `setupLeakChecks` outside any suite. They hold where Jest runs no hook too. */
export const fileOptions: TrackOptions[] = [];
export const fileSettings = { sanitize: false };

/** Whether Jest is running the top level of a test file or of a setup file. */
export function isDeclaringJestFile(): boolean {
  const state = circusState();
  return state !== undefined && state.currentDescribeBlock === state.rootDescribeBlock;
}

/** The attempt of the test whose `beforeEach` is running, if it is Jest that called the hook. */
export function followJest(self: unknown): Attempt | undefined {
  // Jest calls a test's hooks on an object with no prototype.
  if (!self || Object.getPrototypeOf(self)) return undefined;
  const test = circusState()?.currentlyRunningTest;
  return test ? (runningAttempt(test) ?? begin(test)) : undefined;
}

/** Jest runs no hook for a concurrent test, so its attempts start with its body. */
export function followConcurrent(test: CircusTest, started: (attempt: Attempt) => void): void {
  runBodyAs(test, () => {
    const attempt = begin(test);
    started(attempt);
    return attempt;
  });
}

/** The latest of each test. Jest 29 retries a concurrent test without running its body again. */
const attempts = new WeakMap<CircusTest, Attempt>();

function begin(test: CircusTest): Attempt {
  if (!attempts.has(test)) {
    if (!test.concurrent) runBodyAs(test, () => attempts.get(test));
    whenDone(test, () => {
      const leak = attempts.get(test)!.end(!test.failing && test.errors.length === 0);
      if (leak) test.errors.push(leak);
    });
  }
  const attempt = new Attempt(test, test.concurrent);
  attempts.set(test, attempt);
  return attempt;
}

/** Moves a hook behind the others of its type. Jest has listed them already, so they trade contents. */
export function runLast({ hooks }: CircusBlock, fn: unknown): void {
  const type = hooks.find((hook) => hook.fn === fn)?.type;
  const peers = hooks.filter((hook) => hook.type === type);
  const reordered = peers.map((hook) => ({ ...hook }));
  reordered.sort((a, b) => Number(a.fn === fn) - Number(b.fn === fn));
  peers.forEach((hook, at) => Object.assign(hook, reordered[at]));
}

export function testsIn({ children }: CircusBlock): CircusTest[] {
  return children.flatMap((child) => (child.type === 'test' ? child : testsIn(child)));
}

/**
 * Jest goes by a function's length and constructor to tell one that takes `done`, or a generator, so
 * the body is put behind a proxy that keeps both.
 */
function runBodyAs(test: CircusTest, attemptOf: () => Attempt | undefined): void {
  test.fn = new Proxy(test.fn, {
    apply(body, self, args): unknown {
      const attempt = attemptOf();
      const result: unknown = runAs(attempt, (): unknown => Reflect.apply(body, self, args));
      if (Object.prototype.toString.call(result) !== '[object Generator]') return result;
      // A generator's code runs when it is resumed, not when it is called.
      for (const name of ['next', 'throw']) {
        patch(
          result as object,
          name,
          (resume) =>
            (...values) =>
              runAs(attempt, () => resume.apply(result, values)),
        );
      }
      return result;
    },
  });
}

/** Calls `listener` after each attempt's hooks, while an error can still be added to the test. */
function whenDone(test: CircusTest, listener: () => void): void {
  let { status } = test;
  Object.defineProperty(test, 'status', {
    get: () => status,
    set(value: CircusTest['status']) {
      status = value;
      if (value === 'done') listener();
    },
  });
}
