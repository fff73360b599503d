import { runReporting } from '../core/reports.js';
import type { Allocation } from '../lifetime/allocation.js';
import { DeleterControlBlock } from '../lifetime/deleter-control-block.js';
import type { Deleter } from '../lifetime/deleters.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import { endMappings, finishReads } from '../transfer/staging.js';

/** Owns a whole buffer, which goes to a deleter. Its allocation may cover only a part of it. */
export class BufferControlBlock extends DeleterControlBlock<GPUBuffer> {
  readonly kind = 'buffer';
  readonly backing: DeviceBuffer;
  /** Settles when the reads that were under way when it was freed have finished. */
  #reads: Promise<unknown> | null = null;

  constructor(
    readonly allocation: Allocation,
    deleter: Deleter,
  ) {
    const { buffer, label, byteLength } = allocation;
    super(buffer.device, buffer.raw, label, byteLength, deleter, buffer.tracked);
    this.backing = buffer;
    allocation.control = this;
  }

  override free(freedAt: string): void {
    if (this.backing.mappable) this.#reads = finishReads(this.allocation);
    super.free(freedAt);
  }

  override release(releasedAt: string): GPUBuffer {
    super.release(releasedAt);
    return this.backing.escape();
  }

  override giveBack(): void {
    // The deleter may be the user's, who can then adopt the buffer again.
    if (this.hasUsersDeleter) this.backing.escape();
    if (this.#reads) void this.#reads.then(() => runReporting(() => super.giveBack()));
    else super.giveBack();
  }

  protected override expire(freedAt: string): void {
    super.expire(freedAt);
    if (this.backing.mappable && !this.#reads) endMappings(this.allocation);
  }
}
