import { CommandList } from '../commands/command-list.js';
import type { AccessVisitor, Command, NamedTexture, WrittenTexture } from '../commands/command.js';
import type { Allocation, Region } from '../commands/region.js';
import { hasMethod, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { patch, type Method } from '../device/patch.js';
import { PendingFrees, type SubmitFence } from '../lifetime/pending-frees.js';
import { trackingHook } from '../lifetime/tracking.js';
import { CommandTarget, type Operation } from './command-target.js';
import { ExecutionPolicy, PolicyScope, SCOPE, SEAL } from './policy.js';
import { Queue } from './queue.js';
import { Timeline } from './timeline.js';

/**
 * A policy that records operations into your own encoder. Submit that encoder before the policy's
 * scope ends: memory freed on the device is held until then. Errors in the work are the encoder's.
 * Under {@link attach} the operations are merged, and the scope may end before the submit.
 *
 * @throws `usage` unless it is given a device and an encoder.
 * @example
 * ```ts
 * const encoder = device.createCommandEncoder();
 * using policy = recordInto(device, encoder);
 * copy(a, b, policy);
 * device.queue.submit([encoder.finish()]);
 * ```
 */
export function recordInto(device: GPUDevice, encoder: GPUCommandEncoder): ExecutionPolicy {
  const policy = new RecordInto(device, encoder);
  trackingHook?.scopeOpened(policy, 'recordInto', recordInto);
  return policy;
}

class RecordInto extends ExecutionPolicy {
  constructor(device: GPUDevice, encoder: GPUCommandEncoder) {
    super(device, SEAL);
    if (!hasMethod(encoder, 'beginComputePass')) {
      wrongType('the encoder', 'a GPUCommandEncoder', encoder);
    }
    this[SCOPE] = new PolicyScope(this, new EncoderScope(DeviceState.of(device), encoder));
  }
}

/** A device's scopes that have not ended. */
class OpenScopes {
  readonly all = new Set<EncoderScope>();
}

/** Every method by which a user adds to an encoder, or finishes it. */
const ENCODER_METHODS = [
  ...['beginComputePass', 'beginRenderPass', 'clearBuffer', 'resolveQuerySet', 'writeTimestamp'],
  ...['copyBufferToBuffer', 'copyBufferToTexture', 'copyTextureToBuffer', 'copyTextureToTexture'],
  ...['pushDebugGroup', 'popDebugGroup', 'insertDebugMarker', 'finish'],
];

/**
 * Work on its way into a user's encoder. It holds the device's frees until it ends.
 *
 * Each operation is encoded at once, since the user may encode something next. On an attached device
 * the encoder's methods are wrapped instead, so operations can wait for that moment and be merged.
 */
class EncoderScope extends CommandTarget {
  readonly #encoder: GPUCommandEncoder;
  readonly #timeline: Timeline;
  readonly #frees: PendingFrees;
  readonly #fence: SubmitFence;
  /** Its fence holds frees even if it has recorded nothing, so it always counts as pending. */
  readonly pendingWork = 1;
  /** Puts the encoder's methods back. It is null unless they are wrapped. */
  #restores: (() => void)[] | null = null;
  readonly #unfinished = new UnfinishedRanges();
  /** The commands that `#unfinished` has not seen yet. Most scopes are never asked, so it waits. */
  #unseen: Command[] = [];

  constructor(device: DeviceState, encoder: GPUCommandEncoder) {
    super(device, false);
    this.#encoder = encoder;
    this.#timeline = device.get(Timeline);
    this.#frees = device.get(PendingFrees);
    this.#fence = this.#frees.openForEncoder();
    device.get(OpenScopes).all.add(this);
    if (this.#timeline.gathering) this.#startMerging();
  }

  override add(command: Command, workBytes?: number): void {
    super.add(command, workBytes);
    this.#unseen.push(command);
  }

  record(operation: Operation): void {
    this.#timeline.checkOutsideCallback();
    this.#frees.pause();
    try {
      if (this.list.commands.length === 0) this.#flushOtherScopes();
      operation(this);
      if (!this.#restores) this.#flush();
    } finally {
      this.#frees.resume();
    }
  }

  endPart(): void {
    // Only the user can submit this work.
  }

  abandonScope(): void {
    console.warn(
      'gpu-ptr: a recordInto scope was dropped and never ended, which held all frees on its device. ' +
        'They go ahead now, so its encoder may no longer be submitted. Declare the scope with `using`.',
    );
    if (!this.#timeline.gathering) this.destroyPages();
    this.endScope();
  }

  endScope(): void {
    const frees = this.#frees;
    this.#stopMerging();
    // On an attached device the encoder may be submitted after the scope ends, and reads the pages then.
    if (this.#timeline.gathering) frees.afterEncoders(recyclerOf(this.uploads, this.uniforms));
    else this.recyclePages();
    this.#unseen = [];
    this.device.get(OpenScopes).all.delete(this);
    frees.signal(this.#fence);
  }

  hasWorkOn(memory: Region | NamedTexture): boolean {
    for (const command of this.#unseen.splice(0)) command.visit(this.#unfinished);
    return this.#unfinished.overlaps(memory);
  }

  #flush(): void {
    const { list } = this;
    if (list.commands.length === 0) return;
    this.list = new CommandList();
    this.device.ownCall(() => this.encode(list, this.#encoder));
  }

  /** Keeps the order of the calls when several scopes record into one encoder. */
  #flushOtherScopes(): void {
    for (const scope of this.device.get(OpenScopes).all) {
      if (scope.#encoder === this.#encoder) scope.#flush();
    }
  }

  #startMerging(): void {
    const flush = (): void => this.#flush();
    const flushFirst = (original: Method): Method =>
      function (...args) {
        flush();
        return original.apply(this, args);
      };
    const names = ENCODER_METHODS.filter((name) => name in this.#encoder);
    this.#restores = names.map((name) => patch(this.#encoder, name, flushFirst));
    this.device.get(Queue).onDetach.add(this.#stopMerging);
  }

  readonly #stopMerging = (): void => {
    this.device.get(Queue).onDetach.delete(this.#stopMerging);
    for (const restore of this.#restores ?? []) restore();
    this.#restores = null;
    this.#flush();
  };
}

/** A function of its own, so that the closure does not keep a dropped encoder from being collected. */
function recyclerOf(...buffers: { recycle(reusable: boolean): void }[]): () => void {
  return () => buffers.forEach((buffer) => buffer.recycle(true));
}

/** The memory that cannot be brought to the host until a scope's encoder has been submitted. */
class UnfinishedRanges implements AccessVisitor {
  /** For each buffer, pairs of a start and an end. */
  readonly #ranges = new Map<DeviceBuffer, number[]>();
  readonly #textures = new Set<WrittenTexture>();

  textures(written: WrittenTexture): void {
    this.#textures.add(written);
  }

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
  overlaps(memory: Region | NamedTexture): boolean {
    if ('texture' in memory) return this.#textures.has(memory.texture);
    const { buffer, layout } = memory;
    const ranges = this.#ranges.get(buffer) ?? [];
    for (let at = 0; at < ranges.length; at += 2) {
      if (buffer.mappable || (ranges[at]! < layout.end && layout.byteOffset < ranges[at + 1]!)) {
        return true;
      }
    }
    return false;
  }
}

/** @internal Refuses to read what an open scope's encoder may not have written yet. */
export function checkNoEncoderWork(memory: Region | NamedTexture, verb = 'read or map'): void {
  for (const scope of memory.device.get(OpenScopes).all) {
    if (scope.hasWorkOn(memory)) {
      fail(
        'usage',
        `Cannot ${verb} ${named(memory.label)}: an open recordInto scope has work on it. ` +
          'Submit the encoder and end that scope first.',
      );
    }
  }
}
