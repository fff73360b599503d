// The one interceptor of a user's encoder, of each of its passes, and of a render bundle's encoder.

import { watch } from '../core/finalizer.js';
import type { Method } from '../device/patch.js';
import type { CopiedTexels } from './listener.js';
import { recordOf, setRecord } from './records.js';
import type { Use } from './tracked.js';
import type { UsageScope } from './usage-scope.js';

/**
 * An encoder that is being observed. The encoder, its passes and what `finish` gives all refer to this,
 * and nothing else does. So when it is collected, the work can no longer be submitted.
 */
export class Recording {
  /** Whether the encoder is from before observing began, so that a pass could be open unseen. */
  mayHaveUnseenPass = false;
  isFinished = false;
  /** The library's commands that wait to go into the encoder, ahead of the user's next. */
  recorder: { flush(): void } | null = null;
  /** Set while the library itself adds to the encoder. */
  isSuspended = false;

  constructor(
    readonly encoder: object,
    readonly scope: UsageScope,
    /** An unknown group or bundle can reach what had escaped by this time. */
    readonly observedSince: number,
  ) {
    setRecord(encoder, this);
    watch(this, scope);
  }

  /** Notes a command or the start of a pass. It throws, with nothing noted, for a stale use. */
  addCommand(uses: readonly Use[], texels?: CopiedTexels): void {
    this.scope.check(uses);
    this.recorder?.flush();
    this.scope.startCommand();
    this.scope.add(uses);
    this.scope.listener?.command(this.scope, uses, texels);
  }
}

/** The recording of an encoder or a pass, if its calls have to be noted. */
export function activeRecording(target: unknown): Recording | null {
  const recording = recordOf(target) as Recording | undefined;
  return recording && !recording.isSuspended && recording.scope.isOpen ? recording : null;
}

/** For each name, what makes a wrapper of that method. */
export type Wrappers = Record<string, (original: Method) => Method>;

/** A wrapper that calls `note` with the recording and the arguments, and then the method. */
export function noting(note: (recording: Recording, ...args: never[]) => void): Wrappers[string] {
  return (original) =>
    function (...args) {
      const recording = activeRecording(this);
      if (recording) note(recording, ...args);
      return original.apply(this, args);
    };
}

/**
 * Wraps the methods of short-lived objects. A wrapper finds its recording through `this`, so one serves
 * every object that has the same original method, and the engine can optimize the call through it.
 */
export class Interceptor {
  readonly #methods: [name: string, wrap: Wrappers[string], made: WeakMap<Method, Method>][];
  readonly #originals = new WeakMap<Method, Method>();

  constructor(wrappers: Wrappers) {
    this.#methods = Object.entries(wrappers).map(([name, wrap]) => [name, wrap, new WeakMap()]);
  }

  install(target: object): void {
    const methods = target as Record<string, Method | undefined>;
    for (const [name, wrap, made] of this.#methods) {
      const original = methods[name];
      if (!original) continue;
      let wrapper = made.get(original);
      if (!wrapper) {
        made.set(original, (wrapper = wrap(original)));
        this.#originals.set(wrapper, original);
      }
      methods[name] = wrapper;
    }
  }

  uninstall(target: object): void {
    const methods = target as Record<string, Method | undefined>;
    for (const [name] of this.#methods) {
      const original = this.#originals.get(methods[name]!);
      if (!original) continue;
      delete methods[name];
      if (methods[name] !== original) methods[name] = original;
    }
  }
}
