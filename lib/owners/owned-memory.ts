import { Allocation, type Lease } from '../core/allocation.js';
import { defaultDeviceDelete, defaultHostDelete, type Deleter } from '../core/deleters.js';
import { DeviceBuffer } from '../core/device-buffer.js';
import { clock } from '../core/lost-writes.js';
import { leakReports, runReporting } from '../core/reports.js';
import { tracking, type Claim } from '../core/tracking.js';
import { holdsOf } from '../execution/holds.js';
import type { Block, MemoryResource, MemorySource } from '../memory/memory-resource.js';
import { giveBlock } from '../memory/blocks.js';
import { unwatch, watch, type Watch } from './finalizer.js';

/** An allocation that has to be freed. Its owners share it; the finalizer holds it for them. */
export abstract class OwnedMemory extends Allocation {
  /** How many owners it has. */
  useCount = 0;
  /** For memory from `malloc`: where it came from, and how leak checks follow it. */
  manual: { readonly source: MemorySource; readonly claim: Claim | undefined } | null = null;
  /** Null for a resource's memory. */
  abstract readonly deleter: Deleter | null;
  #watch: Watch | undefined;

  /** Starts its life. It is rescued if the lease is collected before `free`. */
  lease(allocatedAt: string): Lease {
    const lease = {};
    this.allocatedAt = allocatedAt;
    this.#watch = watch(this, lease);
    tracking.hook?.allocated(this);
    return lease;
  }

  free(freedAt: string): void {
    this.expire(freedAt);
    tracking.hook?.freed(this);
    this.giveBack();
  }

  /**
   * The safety net. A bind group can hold an exposed buffer unseen, so that is only let go of,
   * unless a deleter of the user's says what is to be done.
   */
  rescue(): void {
    const { label, byteLength, allocatedAt, deleter } = this;
    leakReports.send({ label, byteLength, stack: allocatedAt });
    this.expire('');
    if ((deleter && !isDefault(deleter)) || !this.exposed) runReporting(() => this.giveBack());
    else if (deleter) this.buffer.owned = false;
  }

  /** Ends its views and any mapping. */
  protected expire(freedAt: string): void {
    this.freed = true;
    this.freedAt = freedAt;
    unwatch(this.#watch!);
    if (this.mappings > 0) this.buffer.raw.unmap();
  }

  protected abstract giveBack(): void;
}

/** A whole buffer, freed by its deleter. */
export class DedicatedMemory extends OwnedMemory {
  constructor(
    buffer: DeviceBuffer,
    byteOffset: number,
    byteLength: number,
    label: string,
    padded: boolean,
    readonly deleter: Deleter,
  ) {
    super(buffer, byteOffset, byteLength, label, padded);
    buffer.owned = true;
  }

  /** Gives the buffer up without running the deleter. */
  release(releasedAt: string): GPUBuffer {
    this.expire(releasedAt);
    this.buffer.owned = false;
    tracking.hook?.freed(this);
    tracking.hook?.surrendered(this, releasedAt);
    return this.buffer.publish();
  }

  protected giveBack(): void {
    const { buffer, deleter } = this;
    holdsOf(buffer.device).afterRecordedWork(buffer.size, () => {
      buffer.owned = false;
      tracking.hook?.surrendered(this);
      deleter(buffer.raw);
    });
  }
}

/** A block of a resource. */
export class ResourceMemory extends OwnedMemory {
  readonly deleter = null;
  readonly #resource: MemoryResource;
  readonly #block: Block;

  constructor(resource: MemoryResource, block: Block, byteLength: number, label: string) {
    const buffer = DeviceBuffer.of(resource.device, block.buffer);
    super(buffer, block.byteOffset, byteLength, label, true, ++clock.time);
    buffer.tenants++;
    this.#resource = resource;
    this.#block = block;
  }

  protected giveBack(): void {
    this.buffer.tenants--;
    giveBlock(this.#resource, this.#block);
  }
}

export function isDefault(deleter: Deleter): boolean {
  return deleter === defaultDeviceDelete || deleter === defaultHostDelete;
}

export function defaultDeleterOf(buffer: DeviceBuffer): Deleter {
  return buffer.mappable ? defaultHostDelete : defaultDeviceDelete;
}
