import { checkDevice, checkFunction, checkLabel, hasMethod } from '../core/checks.js';
import { isBuffer, isTexture, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { textureBytes } from '../core/texture-formats.js';
import { DeviceState } from '../device/device-state.js';
import { DeleterControlBlock, hasOwner } from '../lifetime/deleter-control-block.js';
import { defaultDeviceDelete, isDefaultDeleter } from '../lifetime/deleters.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { Owned } from '../lifetime/ownership.js';
import { trackingHook } from '../lifetime/tracking.js';
import { observeViews } from '../usage/observe-objects.js';
import { trackedBuffer, trackedQuerySet, trackedTexture } from '../usage/records.js';
import type { TrackedResource } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import type { HandleOptions } from './handle-owner.js';

/** The bytes that one query's result takes. */
const QUERY_BYTES = 8;

type Description = [
  kind: DeleterControlBlock['kind'],
  byteLength: number,
  tracked: TrackedResource | null,
];

function describe(resource: object): Description {
  if (isTexture(resource)) return ['texture', textureBytes(resource), trackedTexture(resource)];
  if (isBuffer(resource)) return ['buffer', resource.size, trackedBuffer(resource)];
  if (resource.constructor?.name !== 'GPUQuerySet') return ['handle', 0, null];
  const querySet = resource as GPUQuerySet;
  return ['query-set', querySet.count * QUERY_BYTES, trackedQuerySet(querySet)];
}

/** Owns a texture, a query set or any other object, which goes to a deleter. */
export class HandleControlBlock<R extends object> extends DeleterControlBlock<R> {
  readonly kind: DeleterControlBlock['kind'];

  constructor(
    device: DeviceState,
    resource: R,
    label: string,
    deleter: (resource: R) => unknown,
    readonly backing: GpuResource | null,
  ) {
    const [kind, byteLength, tracked] = describe(resource);
    super(device, resource, label, byteLength, deleter, tracked);
    this.kind = kind;
    if (tracked) tracked.label = label;
  }
}

/** Takes over a resource. If it throws, the resource is still the caller's. */
export function adoptResource<R extends object>(
  device: GPUDevice,
  resource: R,
  options: HandleOptions<R> = {},
  stack = '',
): Owned<R> {
  const state = DeviceState.of(checkDevice(device));
  if (Object(resource) !== resource) wrongType('what a handle owns', 'an object', resource);
  checkOptions(options, ['deleter', 'label']);
  const { label: ownLabel } = resource as { label?: unknown };
  const label = checkLabel(options.label ?? (typeof ownLabel === 'string' ? ownLabel : ''));
  const { deleter = defaultDeviceDelete as (resource: R) => unknown } = options;
  checkFunction('the deleter', deleter);
  const destroys = isDefaultDeleter(deleter);
  if (destroys && !hasMethod(resource, 'destroy')) {
    fail('usage', `The object ${named(label)} has no destroy() method. Give it a deleter.`);
  }
  const backing = isBuffer(resource) ? DeviceBuffer.of(state, resource) : null;
  if (hasOwner(resource) || (destroys && describe(resource)[2]?.hasBlocks)) {
    fail('usage', `The object ${named(label)} has an owner already. Share that one.`);
  }
  if (isTexture(resource) && state.get(UsageTracker).isObserving) observeViews(resource);
  const control = new HandleControlBlock(state, resource, label, deleter, backing);
  control.exposed = true;
  trackingHook?.adopted(resource);
  return { control, token: control.start(stack), target: resource };
}
