import { runReporting } from '../core/reports.js';
import { Caches, type Cache } from '../device/caches.js';
import { trackingHook } from '../lifetime/tracking.js';
import { Observation } from '../usage/observer.js';
import { Allocator, Refusal, type Kind, type Placement } from './allocator.js';

/** What a pool and an arena share. They reuse memory, so they observe the device while any is out. */
export abstract class CachingAllocator extends Allocator implements Cache {
  declare readonly upstream: Allocator;
  readonly givesZeros = false;
  protected readonly reuses = true;
  readonly #observation: Observation;

  constructor(upstream: Allocator) {
    super(upstream.device, upstream);
    this.device.get(Caches).add(this);
    this.#observation = new Observation(this.device, this);
  }

  abstract trim(): void;

  /** What it keeps beyond its live blocks, or null if that is nothing. */
  idleBytes(): number | null {
    return this.reservedBytes > this.liveBytes ? this.reservedBytes - this.liveBytes : null;
  }

  override close(): void {
    super.close();
    this.trim();
    if (this.liveCount === 0) this.#observation.end();
  }

  override release(placement: Placement, byteLength: number): void {
    super.release(placement, byteLength);
    if (this.isClosed && this.liveCount === 0) this.#observation.end();
  }

  protected takeUpstream(
    size: number,
    kind: Kind,
    label: string,
    alignment: number,
  ): Placement | Refusal {
    const placement = this.upstream.acquire(size, kind, label, alignment);
    if (!(placement instanceof Refusal)) this.reservedBytes += size;
    return placement;
  }

  /** A budget makes room by itself. For a resource of the user's, this does what one would. */
  protected makeRoomAfter({ budget }: Refusal): void {
    if (budget) return;
    this.trim();
    this.tracker.timeline?.flush();
    this.tracker.frees.runDeallocations();
  }

  /** Gives idle memory back. Its last user is long gone, so an error goes to `onError`. */
  protected giveUpstream(placement: Placement, size: number): void {
    this.reservedBytes -= size;
    runReporting(() => this.upstream.release(placement, size));
    trackingHook?.cachesChanged(this.device.get(Caches));
  }
}
