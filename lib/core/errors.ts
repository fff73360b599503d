/** What went wrong. `docs/errors.md` gives the remedy for each code. */
export type ErrorCode =
  | 'disposed'
  | 'moved'
  | 'range'
  | 'usage'
  | 'out-of-memory'
  | 'gpu-error'
  | 'device-lost'
  | 'aborted'
  | 'source-error'
  | 'no-adapter'
  | 'leak'
  | 'misuse'
  | 'churn';

/** GPU memory that nobody freed, or something that holds on to it. */
export interface Leak {
  /** A `handle` owns an object of any other class, and a `resource` is a pool or an arena. */
  readonly kind: 'buffer' | 'texture' | 'query-set' | 'handle' | 'device' | 'policy' | 'resource';
  /** The label it was given, or the empty string. A policy or a resource goes by its name. */
  readonly label: string;
  readonly byteLength: number;
  /** The usage flags of a buffer or a texture, and 0 for the other kinds. */
  readonly usage: number;
  /** Where its owner was made, the caller's frame first. Empty if no leak check was running. */
  readonly stack: string;
}

/** A lifetime bug that `sanitize` or `checkChurn` has found. */
export interface Finding {
  readonly kind: 'use-after-free' | 'overwritten' | 'uninitialized' | 'churn';
  /** What it happened to, such as `'buffer'`, `'texture'` or `'bind group'`. */
  readonly resource: string;
  /** The label of that, or the empty string. */
  readonly label: string;
  /** How often it happened. */
  readonly count: number;
  /** A stack for each event of its story that is known, the caller's frame first. */
  readonly stacks: {
    readonly used?: string;
    readonly freed?: string;
    /** The submit of a command that was recorded before the free. */
    readonly submitted?: string;
    /** The write that a command was meant to get, and the one that replaced it. */
    readonly written?: string;
    readonly overwritten?: string;
    readonly made?: string;
  };
  /** WebGPU's message, if only that told of it. */
  readonly cause?: string;
}

/** The class of every error that the library throws or rejects with. */
export class GpuPtrError extends Error {
  override readonly name = 'GpuPtrError';
  readonly code: ErrorCode;
  /** What a leak check found. Present when `code` is `'leak'`. */
  declare readonly leaks?: readonly Leak[];
  /** What a lifetime check found. Present when `code` is `'misuse'` or `'churn'`. */
  declare readonly findings?: readonly Finding[];

  constructor(
    code: ErrorCode,
    message: string,
    options?: { cause?: unknown; leaks?: readonly Leak[]; findings?: readonly Finding[] },
  ) {
    super(message, options);
    this.code = code;
    // Not enumerable, or a runner would print thousands of stacks under the short report.
    if (options?.leaks) Object.defineProperty(this, 'leaks', { value: options.leaks });
    if (options?.findings) Object.defineProperty(this, 'findings', { value: options.findings });
  }
}

/** Control characters but for the line feed, and those that break a line or turn the direction of text. */
const UNPRINTABLE = /[^\P{Cc}\n]|[\p{Bidi_Control}\u2028\u2029]/gu;

/** @internal Spells out what a terminal or a page would obey. It does so as JSON does, so JSON stays JSON. */
export function printable(text: string): string {
  return text.replace(
    UNPRINTABLE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** @internal A label as it stands in a message. */
export function named(label: string): string {
  return label ? printable(JSON.stringify(label)) : '(unlabelled)';
}

/** @internal Throws, also where an expression is needed. */
export function fail(code: ErrorCode, message: string): never {
  throw new GpuPtrError(code, message);
}
