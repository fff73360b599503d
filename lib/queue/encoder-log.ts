import { CommandLog } from '../commands/command-log.js';
import type { DeviceState } from '../device/device-state.js';

/**
 * The one log that all of a device's `recordInto` scopes take turns with. Whoever had it last has to
 * flush it first, so an open encoder costs no log of its own.
 */
export class EncoderLog {
  readonly log: CommandLog;
  #holder: { flush(): void } | null = null;

  constructor(device: DeviceState) {
    this.log = new CommandLog(device.limits, false);
  }

  /** Gives the log to `holder`, until another takes it or the job ends. */
  takeFor(holder: { flush(): void }): void {
    if (holder === this.#holder) return;
    // Holding it any longer would keep a dropped encoder from being collected.
    if (this.#holder) this.#holder.flush();
    else void Promise.resolve().then(() => this.#release());
    this.#holder = holder;
  }

  isHeldBy(holder: object): boolean {
    return holder === this.#holder;
  }

  #release(): void {
    this.#holder!.flush();
    this.#holder = this.log.scope = null;
  }
}
