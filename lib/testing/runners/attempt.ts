// Each allocation belongs to at most one test. That is the test whose code made it, which is
// followed through promises and timers. Code that belongs to no test, such as a frame loop that
// `beforeAll` started, is taken to work for the serial test that is running.

import { newStorage } from '../tracker/async-scope.js';
import { Check, type CheckOptions } from '../tracker/check.js';
import { notIgnored } from '../tracker/ledger.js';
import { leakError } from '../report/leak-error.js';
import { SanitizedTest } from './sanitized-test.js';

const origins = newStorage<Attempt | undefined>();
/** By the object that stands for the test in its runner. A subtest comes after its parent. */
const running = new Map<object, Attempt>();

/** One run of one test, until its last clean-up has ended. A retry is another attempt. */
export class Attempt {
  #passed = false;
  readonly #checks: Check[] = [];
  #sanitized: SanitizedTest | null = null;

  constructor(
    readonly test: object,
    /** Whether other tests may run beside it. If so, it answers only for its own code. */
    public concurrent = false,
  ) {
    running.get(test)?.end(false);
    running.set(test, this);
  }

  /** Starts a check. There are several if the user has set up checks more than once. */
  check(options: CheckOptions): void {
    const sees = (): boolean => responsibleAttempt() === this;
    this.#checks.push(new Check({ ...options, anyDevice: true, sees }));
  }

  sanitize(): void {
    this.#sanitized ??= new SanitizedTest(() => responsibleAttempt() === this);
  }

  /** A test that timed out may go on allocating, and the next test is not to blame for that. */
  get answersForItsCode(): boolean {
    return this.concurrent || !this.#passed;
  }

  /** The report of its misuse, or else of what would be a leak if the test ended now. */
  findLeak(): Error | undefined {
    try {
      const misuse = this.#sanitized?.findMisuse(this.#checks.map(({ options }) => options));
      if (misuse) return misuse;
      // What one check was told to ignore, another must not report.
      const leaks = this.#checks.map(({ ledger }) =>
        this.#checks.reduce((left, { options }) => notIgnored(left, options), ledger.unfreed()),
      );
      const first = leaks.find(({ length }) => length > 0);
      return first && leakError(first);
    } catch (error) {
      // A user's `ignore` function threw. That fails the test, and must not bring the runner down.
      return error as Error;
    }
  }

  /**
   * Gives the report that has to fail the test. Only a test that `passed` gets one, since a test that
   * threw or was skipped never reached its own clean-up.
   */
  end(passed: boolean): Error | undefined {
    if (running.get(this.test) === this) running.delete(this.test);
    this.#passed ||= passed;
    for (const check of this.#checks) check.end();
    this.#sanitized?.end();
    return passed ? this.findLeak() : undefined;
  }
}

export function runningAttempt(test: object): Attempt | undefined {
  return running.get(test);
}

export function runningAttempts(): Attempt[] {
  return [...running.values()];
}

/** Runs `code` as the code of `attempt`, with all that it starts. */
export function runAs<T>(attempt: Attempt | undefined, code: () => T): T {
  return origins ? origins.run(attempt, code) : code();
}

/**
 * Says whose code this is from here on, where it cannot be wrapped. Before Node 24, promises that are
 * older than the first call share one mark, so that call should come before any test starts.
 */
export function enter(attempt: Attempt | undefined): void {
  origins?.enterWith(attempt);
}

/** Stops following code, which slows every promise in the process. */
export function stopFollowing(): void {
  origins?.disable();
}

/** The attempt that answers for what the running code allocates. */
export function responsibleAttempt(): Attempt | undefined {
  const origin = origins?.getStore();
  if (origin?.answersForItsCode) return origin;
  return runningAttempts()
    .filter(({ concurrent }) => !concurrent)
    .at(-1);
}
