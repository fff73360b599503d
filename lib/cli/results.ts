// What `gpu-ptr check` has found so far: as text, as JSON and as an exit status.

import { stripVTControlCharacters } from 'node:util';
import { GpuPtrError, type ErrorCode } from '../core/errors.js';
import { ADVICE } from '../testing/report/advice.js';

/** The code by which each phase says that it has found something. */
const CODES = { misuse: 'misuse', growth: 'leak', churn: 'churn' } satisfies Record<
  string,
  ErrorCode
>;
type Phase = keyof typeof CODES;
const PHASES = Object.keys(CODES) as Phase[];

const IGNORE = 'If one is meant, give its label to --ignore.';
/** What the command says in place of advice for those who call the checks themselves. */
const COMMANDS_ADVICE: typeof ADVICE = {
  ignoreLeak: IGNORE,
  ignoreFinding: IGNORE,
  ignoreUnseen: IGNORE,
  runLonger: 'If they are meant, give their label to --ignore.',
  launch: 'If it works in your own browser, name that with --browser FILE.',
  workers: 'The command cannot see into a worker: call the checks of gpu-ptr/testing there.',
};

const MAX_PAGE_ERRORS = 5;

export class Results {
  readonly pageErrors: string[] = [];
  /** Null for a phase that found nothing. One that could not check is missing. */
  readonly #found = new Map<Phase, GpuPtrError | null>();
  #problem: string | null = null;

  constructor(
    readonly url: string,
    readonly adapter: string,
    readonly isStrict: boolean,
  ) {}

  get status(): 0 | 1 | 2 {
    const fails = PHASES.some(
      (phase) => this.#found.get(phase) && (phase !== 'churn' || this.isStrict),
    );
    return fails ? 1 : this.#problem === null ? 0 : 2;
  }

  /** Waits for a phase, and says whether the next one can run. */
  async record(phase: Phase, outcome: Promise<unknown>): Promise<boolean> {
    try {
      await outcome;
      this.#found.set(phase, null);
    } catch (error) {
      const isFinding = error instanceof GpuPtrError && error.code === CODES[phase];
      if (isFinding) this.#found.set(phase, error);
      const problem = isFinding ? error.cause : (error ?? 'The step failed.');
      // Playwright colours its own messages.
      if (problem) this.#problem ??= reworded(stripVTControlCharacters(messageOf(problem)));
    }
    return this.#problem === null;
  }

  /** The page was not seen at work, so having found nothing means nothing. */
  giveUp(problem: string): void {
    this.#problem = problem;
    for (const [phase, error] of this.#found) if (!error) this.#found.delete(phase);
  }

  addPageError({ message }: Error): void {
    const { pageErrors } = this;
    if (pageErrors.length < MAX_PAGE_ERRORS && !pageErrors.includes(message))
      pageErrors.push(message);
  }

  toText(): string {
    const verdictOf = (phase: Phase): string =>
      !this.#found.has(phase) ? 'not checked' : this.#found.get(phase) ? 'FOUND' : 'none';
    const paragraphs = [
      ...PHASES.map((phase) => reworded(this.#found.get(phase)?.message ?? '')),
      this.pageErrors.map((message) => `The page threw ${JSON.stringify(message)}`).join('\n'),
      this.#problem !== null && `Could not check: ${this.#problem}`,
      PHASES.map((phase) => `${`${phase}:`.padEnd(8)}${verdictOf(phase)}`).join('\n'),
    ];
    return `\n${paragraphs.filter(Boolean).join('\n\n')}`;
  }

  toJSON(): object {
    const { url, adapter, status, pageErrors } = this;
    const lists = PHASES.map((phase) => {
      const error = this.#found.get(phase);
      return [phase, error === undefined ? null : (error?.findings ?? error?.leaks ?? [])];
    });
    return {
      url,
      adapter,
      status,
      problem: this.#problem,
      ...Object.fromEntries(lists),
      pageErrors,
    } as object;
  }
}

function reworded(message: string): string {
  return Object.entries(ADVICE).reduce(
    (text, [name, advice]) => text.replace(advice, COMMANDS_ADVICE[name as keyof typeof ADVICE]),
    message,
  );
}

function messageOf(problem: unknown): string {
  return problem instanceof Error ? problem.message : String(problem);
}
