import { CommandList } from '../commands/command-list.js';
import type { AccessVisitor } from '../commands/command.js';
import type { Allocation, Region } from '../commands/region.js';
import { hasMethod, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { PendingFrees, type SubmitFence } from '../lifetime/pending-frees.js';
import { CommandTarget, type Operation } from './command-target.js';
import { ExecutionPolicy, SEAL, TARGET } from './policy.js';
import { Timeline } from './timeline.js';

/**
 * A policy that records operations into your own encoder. Submit that encoder before the policy's
 * scope ends: memory freed on the device is held until then. Errors in the work are the encoder's.
 */
export function recordInto(device: GPUDevice, encoder: GPUCommandEncoder): ExecutionPolicy {
  return new RecordInto(device, encoder);
}

class RecordInto extends ExecutionPolicy {
  constructor(device: GPUDevice, encoder: GPUCommandEncoder) {
    super(device, SEAL);
    if (!hasMethod(encoder, 'beginComputePass')) {
      wrongType('the encoder', 'a GPUCommandEncoder', encoder);
    }
    this[TARGET] = new EncoderScope(DeviceState.of(device), encoder);
  }
}

/** A device's scopes that have not ended. */
class OpenScopes {
  readonly all = new Set<EncoderScope>();
}

/** Work on its way into a user's encoder. It holds the device's frees until it ends. */
class EncoderScope extends CommandTarget {
  readonly unfinished = new UnfinishedRanges();
  readonly #encoder: GPUCommandEncoder;
  readonly #timeline: Timeline;
  readonly #fence: SubmitFence;

  constructor(device: DeviceState, encoder: GPUCommandEncoder) {
    super(device, false);
    this.#encoder = encoder;
    this.#timeline = device.get(Timeline);
    this.#fence = device.get(PendingFrees).openForEncoder();
    device.get(OpenScopes).all.add(this);
  }

  /** Encodes the operation at once and leaves no pass open, since the user may encode next. */
  record(operation: Operation): void {
    this.#timeline.checkOutsideCallback();
    const list = (this.list = new CommandList());
    operation(this);
    for (const command of list.commands) command.visit(this.unfinished);
    this.encode(list, this.#encoder);
  }

  submitIfFull(): void {
    // Only the user can submit this work.
  }

  endScope(): void {
    this.recyclePages();
    this.device.get(OpenScopes).all.delete(this);
    this.device.get(PendingFrees).signal(this.#fence);
  }
}

/** The memory that cannot be brought to the host until a scope's encoder has been submitted. */
class UnfinishedRanges implements AccessVisitor {
  /** For each buffer, pairs of a start and an end. */
  readonly #ranges = new Map<DeviceBuffer, number[]>();

  read(allocation: Allocation, start: number, end: number): void {
    // Mapping staging that the encoder reads would void the user's submit.
    if (allocation.buffer.mappable) this.write(allocation, start, end);
  }

  write({ buffer }: Allocation, start: number, end: number): void {
    const ranges = this.#ranges.get(buffer);
    if (ranges) ranges.push(start, end);
    else this.#ranges.set(buffer, [start, end]);
  }

  /** Staging is mapped as a whole, so any work on its buffer counts. */
  overlaps({ buffer, layout }: Region): boolean {
    const ranges = this.#ranges.get(buffer) ?? [];
    for (let at = 0; at < ranges.length; at += 2) {
      if (buffer.mappable || (ranges[at]! < layout.end && layout.byteOffset < ranges[at + 1]!)) {
        return true;
      }
    }
    return false;
  }
}

/** @internal Refuses to bring to the host what an open scope's encoder may not have written yet. */
export function checkNoEncoderWork(region: Region): void {
  for (const scope of region.device.get(OpenScopes).all) {
    if (scope.unfinished.overlaps(region)) {
      fail(
        'usage',
        `Cannot read or map ${named(region.label)}: an open recordInto scope has work on it. ` +
          'Submit the encoder and end that scope first.',
      );
    }
  }
}
