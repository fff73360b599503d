import { checkInteger } from '../core/checks.js';
import { GpuPtrError, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { Caches, type Cache } from '../device/caches.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { TrackedBuffer } from '../usage/tracked-buffer.js';
import { Allocator, Refusal, SLAB_LABEL, type Kind, type Placement } from './allocator.js';
import { Evictors } from './eviction.js';
import type { MemorySource } from './memory-resource.js';
import { Resource } from './resource.js';
import { allocatorOf } from './sources.js';

export interface LimitOptions {
  /** The most bytes that may be live at once. */
  readonly maxBytes: number;
}

/**
 * A budget on the buffers and textures that pass through it. It counts each until that is destroyed.
 * When it runs short it has pending work submitted, idle memory given back, and then the entries of
 * its caches evicted. If that is not enough, `out-of-memory` is thrown at the call.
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
    super(new Budget(allocatorOf(upstream), options) as never);
    this.upstream = upstream;
  }
}

/** How many holders and encoders an error names. */
const MAX_NAMES = 3;

/** What a budget knows of a block. It must not keep a forgotten one from being collected. */
interface Charge {
  readonly label: string;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly backing: WeakRef<GpuResource>;
}

class Budget extends Allocator {
  declare readonly upstream: Allocator;
  readonly givesZeros: boolean;
  protected readonly reuses: boolean;
  readonly #maxBytes: number;
  readonly #charges = new Set<Charge>();
  readonly #chargeOf = new WeakMap<Placement, Charge>();

  constructor(upstream: Allocator, options: LimitOptions) {
    super(upstream.device, upstream);
    checkOptions(options, ['maxBytes']);
    this.#maxBytes = checkInteger('maxBytes', options.maxBytes);
    this.givesZeros = upstream.givesZeros;
    this.reuses = (upstream as Budget).reuses;
  }

  override get headroom(): Allocator['headroom'] {
    const { share, bytes } = this.upstream.headroom;
    return {
      share: Math.min(share, this.#available / this.#maxBytes || 0),
      bytes: Math.min(bytes, this.#available),
    };
  }

  protected take(
    byteLength: number,
    kind: Kind,
    label: string,
    alignment: number,
  ): Placement | Refusal {
    if (byteLength > this.#available && byteLength <= this.#maxBytes) this.#makeRoom(byteLength);
    if (byteLength > this.#available) {
      return new Refusal(this, byteLength, this.#available, (asker) =>
        this.#error(byteLength, asker),
      );
    }
    const placement = this.upstream.acquire(byteLength, kind, label, alignment);
    if (placement instanceof Refusal) return placement;
    const charge = {
      label,
      byteOffset: placement.byteOffset,
      byteLength,
      backing: placement.backing.weakSelf,
    };
    this.#charges.add(charge);
    this.#chargeOf.set(placement, charge);
    this.reservedBytes += byteLength;
    return placement;
  }

  protected give(placement: Placement, byteLength: number): void {
    this.#charges.delete(this.#chargeOf.get(placement)!);
    this.reservedBytes -= byteLength;
    this.upstream.release(placement, byteLength);
  }

  get #available(): number {
    return this.#maxBytes - this.reservedBytes;
  }

  #makeRoom(byteLength: number): void {
    const { frees, timeline } = this.tracker;
    const fitsNow = (): boolean => {
      if (frees.timelineBytes > 0) timeline!.flush();
      frees.runDeallocations();
      return byteLength <= this.#available;
    };
    // Memory that is freed already goes first, since idle memory is still of use.
    if (fitsNow()) return;
    const caches = this.device.get(Caches).all() as (Cache & Partial<Pick<Allocator, 'drawsOn'>>)[];
    const holders = caches.filter((cache) => cache.drawsOn?.(this));
    const trimUntilItFits = (): boolean => holders.some((cache) => (cache.trim?.(), fitsNow()));
    if (trimUntilItFits()) return;
    for (const cache of caches) cache.reclaimFor?.(this);
    // What was reclaimed may have become idle in a pool.
    if (!fitsNow()) trimUntilItFits();
  }

  #error(byteLength: number, label: string): GpuPtrError {
    const holders = this.#largestHolders().map(
      ([name, bytes]) => `${named(name)} (${bytes} bytes)`,
    );
    const scopes =
      this.heldBytes > 0
        ? [...this.tracker.withCommands].filter((scope) => scope.holdsFreedMemory)
        : [];
    const names = scopes.slice(-MAX_NAMES).map(({ name }) => name);
    return new GpuPtrError(
      'out-of-memory',
      `Cannot allocate ${byteLength} bytes for ${named(label)}: ${this.reservedBytes} of the ` +
        `budget of ${this.#maxBytes} are in use. Free some, or raise maxBytes.` +
        (holders.length > 0 ? ` The largest holders are ${holders.join(', ')}.` : '') +
        (names.length > 0
          ? ` ${this.heldBytes} bytes are freed, and wait until you submit ${names.join(', ')}.`
          : '') +
        this.#whyNotEvicted(),
    );
  }

  #whyNotEvicted(): string {
    let [live, pinned] = [0, 0];
    for (const cache of this.device.get(Evictors).all()) {
      live += cache.liveBytes;
      pinned += cache.pinnedBytes;
    }
    if (live === 0) return '';
    return (
      ` Evicting would not make room: of the ${live} bytes in caches, ${pinned} are pinned by a handle, ` +
      'and what an unsubmitted encoder uses stays too.'
    );
  }

  /** A pool or an arena passes its memory on, so the labels are those of the blocks that are in it now. */
  #largestHolders(): [label: string, byteLength: number][] {
    const totals = new Map<string, number>();
    for (const charge of this.#charges) {
      const { tenant, blocks } = (charge.backing.deref()?.tracked ?? {}) as Partial<TrackedBuffer>;
      const end = charge.byteOffset + charge.byteLength;
      const isSlab = charge.label === SLAB_LABEL;
      const inside = isSlab
        ? blocks?.filter(({ byteOffset }) => byteOffset >= charge.byteOffset && byteOffset < end)
        : null;
      for (const { label, byteLength } of inside?.length ? inside : [tenant ?? charge]) {
        totals.set(label, (totals.get(label) ?? 0) + byteLength);
      }
    }
    return [...totals].sort(([, a], [, b]) => b - a).slice(0, MAX_NAMES);
  }
}
