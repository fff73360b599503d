import '../core/disposal.js';
import { WORD } from '../core/alignment.js';
import { MAPPABLE, USAGE_LIMIT } from '../core/buffer-usage.js';
import { checkInteger, checkLabel } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { checkBufferSize } from '../device/limits.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { Allocator } from './allocator.js';
import { takeBlock } from './blocks.js';
import { IssuedBlock } from './issued-block.js';
import type { Block, BlockOptions, MemoryResource, ResourceStats } from './memory-resource.js';

/** @internal A symbol, so that no member of a user's subclass can replace it. */
export const ALLOCATOR = Symbol('allocator');

const BLOCK_OPTIONS = ['usage', 'label', 'alignment'];

/** What the library's resources share: checked arguments, statistics and disposal. */
export abstract class Resource implements MemoryResource, Disposable {
  readonly device: GPUDevice;
  /** @internal */
  readonly [ALLOCATOR]: Allocator;

  protected constructor(allocator: never) {
    this[ALLOCATOR] = allocator;
    this.device = this[ALLOCATOR].device.raw;
  }

  /** The figures as they are now. */
  get stats(): ResourceStats {
    return this[ALLOCATOR].stats;
  }

  /**
   * Gives a block with unspecified contents.
   *
   * @throws `out-of-memory` if a budget forbids it, `range` for a bad size, usage or alignment, and
   * `disposed` after `dispose()`.
   */
  allocate(byteLength: number, options: BlockOptions): Block {
    const allocator = this[ALLOCATOR];
    const { frees } = allocator.tracker;
    checkOptions(options, BLOCK_OPTIONS);
    const label = checkLabel(options.label ?? '');
    checkBufferSize(allocator.device.limits, checkInteger('byte length', byteLength), label);
    const usage = checkDeviceUsage(options.usage, 1);
    const alignment = checkAlignment(options.alignment);
    frees.enter();
    try {
      return new IssuedBlock(
        allocator,
        takeBlock(allocator, byteLength, usage, label, alignment),
        byteLength,
        label,
      );
    } finally {
      frees.leave();
    }
  }

  /**
   * Takes a block back once no unsubmitted encoder uses it, also after disposal.
   *
   * @throws `disposed` for a block that was given back already, and `usage` for one from elsewhere.
   */
  deallocate(block: Block): void {
    IssuedBlock.giveBack(block, this[ALLOCATOR]);
  }

  /** Gives idle memory back and refuses new allocations. Live blocks go on working. */
  dispose(): void {
    trackingHook?.scopeEnded(this);
    this[ALLOCATOR].close();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

describeClass(Resource, 'MemoryResource', (resource) => {
  const { liveBytes, liveCount, reservedBytes, isClosed } = resource[ALLOCATOR];
  const blocks = liveCount === 1 ? '1 block' : `${liveCount} blocks`;
  return `${liveBytes} bytes live in ${blocks}, ${reservedBytes} reserved${isClosed ? ', disposed' : ''}`;
});

/** @internal Accepts the usage flags of a buffer that is not staging. */
export function checkDeviceUsage(usage: unknown, min: number): number {
  const flags = checkInteger('usage', usage, min, USAGE_LIMIT - 1);
  if (flags & MAPPABLE) {
    fail(
      'usage',
      "Device memory cannot be mappable. Ask a device for `staging: 'upload' | 'download'`.",
    );
  }
  return flags;
}

/** @internal Accepts the option `alignment`, and gives 0 if it was left out. */
export function checkAlignment(alignment: unknown): number {
  if (alignment === undefined) return 0;
  if (checkInteger('alignment', alignment, WORD) % WORD === 0) return alignment as number;
  return fail('range', `The alignment is ${alignment as number}: give a multiple of ${WORD}.`);
}
