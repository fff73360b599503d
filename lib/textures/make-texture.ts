import { roundUp, WORD } from '../core/alignment.js';
import { checkOptions } from '../core/options.js';
import { defaultDeviceDelete } from '../lifetime/deleters.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import { DeviceTexture } from '../lifetime/device-texture.js';
import { sanitizerHook } from '../lifetime/sanitizing.js';
import { callSite, trackingHook } from '../lifetime/tracking.js';
import { DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import type { Allocator } from '../memory/allocator.js';
import { moveIn } from '../memory/blocks.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { resourceAllocatorOf } from '../memory/sources.js';
import {
  BlockControlBlock,
  canPoison,
  latestTake,
  takeFor,
} from '../owners/block-control-block.js';
import { HandleControlBlock } from '../owners/handle-control-block.js';
import { UniqueHandle } from '../owners/handles.js';
import { newOwner } from '../owners/owner.js';
import { run, type Executor } from '../queue/command-target.js';
import { claimForEncoder } from '../queue/first-writes.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { Timeline } from '../queue/timeline.js';
import { clock, Tracked, WHOLE } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import { checkDescriptor, type CheckedDescriptor } from './descriptor.js';
import { poisonTexture } from './poison-texture.js';
import { zeroTexture } from './zero-texture.js';

/** How {@link makeTexture} allocates. */
export interface TextureOptions {
  /**
   * The policy that zeroes the texture, and that will use it. With `recordInto`, a pool may give a
   * texture that was freed earlier in that encoder. No other work may use it until that is submitted.
   */
  readonly policy?: Policy | undefined;
  /** Skips zeroing a texture that a pool reuses. */
  readonly uninitialized?: boolean | undefined;
}

/**
 * Makes a zeroed texture with one owner. The source is the device, a budget or a pool. A pool reuses a
 * texture of the same descriptor, whatever its label.
 *
 * @throws `out-of-memory` if a budget refuses, `range` for a bad size or count, and `usage` for an
 * unknown format, any other source, or zeroing by a policy whose encoder has a pass open. A full GPU, and
 * whatever else WebGPU refuses, are reported later: see `ready()`.
 * @example
 * ```ts
 * const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.TEXTURE_BINDING;
 * using target = makeTexture(pool, { size: [1920, 1080], format: 'rgba16float', usage });
 * const view = textureView(target);
 * ```
 */
export function makeTexture(
  source: MemorySource,
  descriptor: GPUTextureDescriptor,
  options: TextureOptions = {},
): UniqueHandle<GPUTexture> {
  const stack = callSite(makeTexture);
  const allocator = resourceAllocatorOf(source);
  const device = allocator?.device ?? DeviceState.of(source as GPUDevice);
  checkOptions(options, ['policy', 'uninitialized']);
  const uninitialized = Boolean(options.uninitialized);
  const mayBeUsed = allocator?.givesZeros === false;
  const checked = checkDescriptor(descriptor, device.limits, mayBeUsed, uninitialized);
  const executor = executorOf(options.policy, device);
  if (mayBeUsed && !uninitialized) checkCanZero(device, executor);
  trackingHook?.allocating(checked.label, checked.byteLength);
  const { frees } = device.get(UsageTracker);
  frees.enter();
  try {
    const control = allocator
      ? takeTexture(allocator, checked, executor)
      : createTexture(device, checked);
    const isFromEncoder = allocator !== null && latestTake.isFromEncoder;
    const texture = control.backing as DeviceTexture;
    const token = control.start(stack);
    const needsZeroing = texture.hasBeenUsed && !uninitialized;
    texture.hasBeenUsed = true;
    try {
      // The encoder's earlier commands still use the texture, so a free has to wait for it.
      if (isFromEncoder) executor.scope!.count(control.tracked!, true);
      if (needsZeroing) zeroTexture(executor, control, texture);
      if (sanitizerHook && uninitialized && allocator?.givesZeros === false && canPoison(device)) {
        const isAhead = executor.scope !== null && !isFromEncoder;
        poisonTexture(isAhead ? executorOf(undefined, device) : executor, control, texture);
      }
      sanitizerHook?.allocated(control, 0, uninitialized);
    } catch (error) {
      control.free(stack);
      throw error;
    }
    if (executor.scope && (needsZeroing || isFromEncoder)) {
      claimForEncoder(device, control.tracked!, executor.scope, {
        isFromEncoder,
        isWritten: needsZeroing,
      });
    }
    return newOwner(UniqueHandle<GPUTexture>, { control, token, target: texture.raw }, stack);
  } finally {
    frees.leave();
  }
}

/** Refuses a place where zeroing could not be recorded, so that a cold pool behaves as a warm one does. */
function checkCanZero(device: DeviceState, executor: Executor): void {
  device.get(Timeline).checkOutsideCallback();
  if (executor.scope?.isPassOpen) run(executor, 0, ignore);
}

function createTexture(
  device: DeviceState,
  { descriptor, label }: CheckedDescriptor,
): ControlBlock {
  const texture = DeviceTexture.create(device, descriptor, label);
  return new HandleControlBlock(device, texture.raw, label, defaultDeviceDelete, texture);
}

function takeTexture(
  allocator: Allocator,
  checked: CheckedDescriptor,
  { scope }: Executor,
): ControlBlock {
  const { label, byteLength } = checked;
  const placement = takeFor(scope, allocator, roundUp(byteLength, WORD), checked, label, 0);
  const tracked = new Tracked(placement.backing.tracked, label, 0, WHOLE, ++clock.now);
  const tenant = {
    label,
    byteOffset: 0,
    byteLength,
    tracked,
    trackedIfAny: tracked,
    indexInBuffer: -1,
  };
  moveIn(allocator, placement, tenant);
  return new BlockControlBlock(allocator, placement, tenant);
}
