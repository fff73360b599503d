// The lifetime checks inside a page. Devices are observed from the start, so that every group is known.
// The rest costs time or changes what pools do, so Node turns it on only while a check wants it.

import { Session, suspendQuarantine } from '../testing/sanitizer/session.js';
import { Tally, type Sighting } from '../testing/sanitizer/tally.js';
import { BuffersInUse, type AbandonedBuffer } from '../testing/usage/buffers-in-use.js';
import { Creations } from '../testing/usage/creations.js';
import { listen } from '../testing/usage/events.js';
import { UsageWatch } from '../testing/usage/usage-watch.js';
import { MODES, type Mode, type Modes } from './protocol.js';

export class AgentChecks {
  readonly #watch = new UsageWatch('all');
  readonly #tally = new Tally();
  readonly #onNews: () => void;
  readonly #stops = new Map<Mode, () => void>();
  #creations: Creations | null = null;
  #inUse: BuffersInUse | null = null;
  #version = -1;
  #submitCount = 0;

  /** `onNews` is called for what has to reach Node before the document can go. */
  constructor(onNews: () => void) {
    this.#onNews = onNews;
  }

  async setModes({ version, wanted }: Modes): Promise<void> {
    if (this.#stops.has('sanitize') && !wanted.includes('sanitize')) await this.errorsReported();
    if (version <= this.#version) return;
    this.#version = version;
    for (const mode of MODES) {
      if (wanted.includes(mode) === this.#stops.has(mode)) continue;
      this.#stops.get(mode)?.();
      if (!this.#stops.delete(mode)) this.#stops.set(mode, this.#starts[mode]());
    }
  }

  async errorsReported(): Promise<void> {
    if (this.#stops.has('sanitize')) await this.#watch.errorsReported();
  }

  drain(): Sighting[] {
    return [...this.#tally.drain(), ...(this.#creations?.tally.drain() ?? [])];
  }

  takeSubmitCount(): number {
    const count = this.#submitCount;
    this.#submitCount = 0;
    return count;
  }

  endRound(): AbandonedBuffer[] {
    return this.#inUse?.endRound() ?? [];
  }

  /** Each gives the function that stops it. */
  readonly #starts: Record<Mode, () => () => void> = {
    sanitize: () => {
      const session = new Session((sighting) => (this.#tally.add(sighting), this.#onNews()));
      const stop = listen({ submitting: () => this.#submitCount++ });
      return () => (session.end(), stop());
    },
    churn: () => {
      const [creations, resume] = [new Creations(globalThis), suspendQuarantine()];
      this.#creations = creations;
      const stop = listen({ submitting: () => this.#submitCount++ });
      return () => (creations.end(), resume(), stop(), void (this.#creations = null));
    },
    growth: () => {
      // Only what the app's own gpu-ptr makes has no stack here, and that has owners.
      const stop = listen((this.#inUse = new BuffersInUse((_, { madeAt }) => madeAt !== '')));
      return () => (stop(), void (this.#inUse = null));
    },
  };
}
