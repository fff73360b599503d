import { checkInteger, checkOptions } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import type { Block, MemoryResource, MemorySource } from './memory-resource.js';
import { Resource } from './resource.js';
import { passBlockUp, takeBlock } from './blocks.js';
import { deviceOf, givesZeros, resourceOf } from './sources.js';

export interface LimitOptions {
  /** The most bytes that may be live at once. */
  readonly maxBytes: number;
}

/** A budget on what passes through it. Past it, `out-of-memory` is thrown at the call. */
export class LimitResource extends Resource {
  /** @internal */
  readonly zeroed: boolean;
  readonly #upstream: MemoryResource;
  readonly #maxBytes: number;

  constructor(upstream: MemorySource, options: LimitOptions) {
    super(deviceOf(upstream));
    checkOptions(options);
    this.#maxBytes = checkInteger('maxBytes', options.maxBytes);
    this.#upstream = resourceOf(upstream);
    this.zeroed = givesZeros(this.#upstream);
  }

  /** @internal */
  protected take(byteLength: number, usage: number, label: string): Block {
    if (this.liveBytes + byteLength > this.#maxBytes) {
      fail(
        'out-of-memory',
        `Cannot allocate ${byteLength} bytes for ${named(label)}: ${this.liveBytes} of the budget ` +
          `of ${this.#maxBytes} are in use. Free some, or raise maxBytes.`,
      );
    }
    const block = takeBlock(this.#upstream, byteLength, usage, label);
    this.reservedBytes += byteLength;
    return block;
  }

  /** @internal */
  protected takeBack(block: Block, byteLength: number): void {
    this.reservedBytes -= byteLength;
    passBlockUp(this.#upstream, block);
  }
}
