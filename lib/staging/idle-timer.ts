const SECOND = 1000;

/** Calls back a second after `start`. It keeps neither the process nor whoever owns it alive. */
export class IdleTimer {
  readonly #callback: () => void;
  #timeout: ReturnType<typeof setTimeout> | null = null;

  constructor(callback: () => void) {
    this.#callback = callback;
  }

  /** It does nothing if it is running already. */
  start(): void {
    if (this.#timeout !== null) return;
    this.#timeout = setTimeout(IdleTimer.#fire, SECOND, new WeakRef(this));
    (this.#timeout as { unref?(): void }).unref?.();
  }

  stop(): void {
    if (this.#timeout !== null) clearTimeout(this.#timeout);
    this.#timeout = null;
  }

  static #fire(this: void, reference: WeakRef<IdleTimer>): void {
    const timer = reference.deref();
    if (!timer) return;
    timer.#timeout = null;
    timer.#callback();
  }
}
