import { DeviceBuffer } from '../core/device-buffer.js';
import { GpuPtrError } from '../core/errors.js';
import { runReporting } from '../core/reports.js';
import { holdsOf } from '../execution/holds.js';
import { timelineOf } from '../execution/timeline.js';
import { passBlockUp, takeBlock } from './blocks.js';
import type { Block, MemoryResource, MemorySource } from './memory-resource.js';
import { resourceOf } from './sources.js';

/** What a resource that keeps idle memory takes its buffers from. */
export class Upstream {
  readonly #resource: MemoryResource;
  readonly #trim: () => void;

  constructor(source: MemorySource, trim: () => void) {
    this.#resource = resourceOf(source);
    this.#trim = trim;
  }

  /** Takes a block, trimming and trying once more if refused. `failed` hears of a late failure. */
  take(byteLength: number, usage: number, label: string, failed: () => void): Block {
    const { device } = this.#resource;
    let block: Block;
    try {
      block = takeBlock(this.#resource, byteLength, usage, label);
    } catch (error) {
      if (error instanceof GpuPtrError && error.code !== 'out-of-memory') throw error;
      this.#trim();
      if (holdsOf(device).batch?.holdsBlocks) timelineOf(device).trySubmit();
      block = takeBlock(this.#resource, byteLength, usage, label);
    }
    const buffer = DeviceBuffer.of(device, block.buffer);
    void buffer.checked.then(() => {
      if (buffer.failure) failed();
    });
    return block;
  }

  /** The block's last user is long gone, so an upstream that throws is nobody's to catch. */
  give(block: Block): void {
    runReporting(() => passBlockUp(this.#resource, block));
  }
}
