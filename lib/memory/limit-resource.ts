import { checkInteger } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { Caches } from '../device/caches.js';
import { Timeline } from '../execution/timeline.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import type { Block, MemoryResource, MemorySource } from './memory-resource.js';
import { ALLOCATOR, Resource, type Allocator } from './resource.js';
import { deviceOf, givesZeros, Upstream } from './upstream.js';

export interface LimitOptions {
  /** The most bytes that may be live at once. */
  readonly maxBytes: number;
}

/**
 * A budget on what passes through it. It counts a buffer until that is destroyed. When it runs short
 * it has pending work submitted, and the pools and arenas that draw on it give back their idle memory.
 * If that is not enough, `out-of-memory` is thrown at the call.
 *
 * @example
 * ```ts
 * using budget = new LimitResource(device, { maxBytes: 64 << 20 });
 * using cached = new PoolResource(budget);
 * using data = makeUnique(cached, Uint8Array, 1 << 20);
 * ```
 */
export class LimitResource extends Resource {
  /** The device or resource that it was given to take its memory from. */
  readonly upstream: MemorySource;

  /**
   * @throws `usage` unless the source is a device or a resource, and `range` for a bad `maxBytes`.
   */
  constructor(upstream: MemorySource, options: LimitOptions) {
    super(deviceOf(upstream));
    checkOptions(options, ['maxBytes']);
    this.upstream = upstream;
    this[ALLOCATOR] = new Budget(
      new Upstream(upstream),
      checkInteger('maxBytes', options.maxBytes),
    );
  }
}

class Budget implements Allocator {
  readonly zeroed: boolean;
  reservedBytes = 0;
  /** Whether memory that goes upstream is reused there at once, and not destroyed. */
  readonly #upstreamReuses: boolean;

  constructor(
    readonly upstream: Upstream,
    readonly maxBytes: number,
  ) {
    this.zeroed = givesZeros(upstream.resource);
    this.#upstreamReuses = !this.zeroed && upstream.resource instanceof Resource;
  }

  take(byteLength: number, usage: number, label: string, alignment: number): Block {
    if (!this.#fits(byteLength) && !this.#makeRoom(byteLength)) {
      const held = this.upstream.device.get(PendingFrees).hasOpenEncoders
        ? ' Freed memory counts until your open encoders are submitted.'
        : '';
      fail(
        'out-of-memory',
        `Cannot allocate ${byteLength} bytes for ${named(label)}: ${this.reservedBytes} of the ` +
          `budget of ${this.maxBytes} are in use. Free some, or raise maxBytes.${held}`,
      );
    }
    const block = this.upstream.take(byteLength, usage, label, alignment);
    this.reservedBytes += byteLength;
    return block;
  }

  takeBack(block: Block, byteLength: number): void {
    const giveBack = (): void => {
      this.reservedBytes -= byteLength;
      this.upstream.give(block);
    };
    if (this.#upstreamReuses) giveBack();
    else this.upstream.device.get(PendingFrees).afterTimeline(byteLength, giveBack);
  }

  #fits(byteLength: number): boolean {
    return this.reservedBytes + byteLength <= this.maxBytes;
  }

  #makeRoom(byteLength: number): boolean {
    if (byteLength > this.maxBytes) return false;
    const { device } = this.upstream;
    const timeline = device.get(Timeline);
    // Memory that is freed already goes first, since idle memory is still of use.
    timeline.submitIfPossible();
    if (this.#fits(byteLength)) return true;
    for (const cache of device.get(Caches).all()) {
      const { upstream } = cache as { upstream?: Upstream };
      if (upstream && this.#mayServe(upstream)) upstream.trimTaker();
    }
    return this.#fits(byteLength);
  }

  /** A user's resource hides where its memory comes from, so that may be this budget too. */
  #mayServe(upstream: Upstream): boolean {
    const isOrHidesThis = (resource: MemoryResource): boolean =>
      !(resource instanceof Resource) || resource[ALLOCATOR] === this;
    return [...upstream.chain()].some(isOrHidesThis);
  }
}
