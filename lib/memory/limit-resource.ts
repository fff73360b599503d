import { checkInteger, checkOptions } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import type { Block, MemorySource } from './memory-resource.js';
import { ALLOCATOR, Resource, type Allocator } from './resource.js';
import { deviceOf, givesZeros, Upstream } from './upstream.js';

export interface LimitOptions {
  /** The most bytes that may be live at once. */
  readonly maxBytes: number;
}

/** A budget on what passes through it. Past it, `out-of-memory` is thrown at the call. */
export class LimitResource extends Resource {
  constructor(upstream: MemorySource, options: LimitOptions) {
    super(deviceOf(upstream));
    checkOptions(options);
    this[ALLOCATOR] = new Budget(
      new Upstream(upstream),
      checkInteger('maxBytes', options.maxBytes),
    );
  }
}

class Budget implements Allocator {
  readonly zeroed: boolean;
  reservedBytes = 0;

  constructor(
    readonly upstream: Upstream,
    readonly maxBytes: number,
  ) {
    this.zeroed = givesZeros(upstream.resource);
  }

  take(byteLength: number, usage: number, label: string): Block {
    if (this.reservedBytes + byteLength > this.maxBytes) {
      fail(
        'out-of-memory',
        `Cannot allocate ${byteLength} bytes for ${named(label)}: ${this.reservedBytes} of the ` +
          `budget of ${this.maxBytes} are in use. Free some, or raise maxBytes.`,
      );
    }
    const block = this.upstream.take(byteLength, usage, label);
    this.reservedBytes += byteLength;
    return block;
  }

  takeBack(block: Block, byteLength: number): void {
    this.reservedBytes -= byteLength;
    this.upstream.give(block);
  }
}
