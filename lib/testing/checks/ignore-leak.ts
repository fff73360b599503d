import { hasMethod, isBuffer, wrongType } from '../../core/checks.js';
import { ExecutionPolicy } from '../../queue/policy.js';
import { ownedByHandle } from '../../lifetime/ownership.js';
import { Resource } from '../../memory/resource.js';
import type { HandleOwner } from '../../owners/handle-owner.js';
import { DevicePtr, liveRegion } from '../../pointers/device-ptr.js';
import { memoryOf, memoryOfScope } from '../tracker/check.js';
import type { Memory } from '../tracker/ledger.js';
import { memoryOfRaw, type Raw } from '../tracker/raw-allocations.js';

/** A handle of any resource. */
type Handle = Pick<HandleOwner<object>, 'value' | 'dispose'>;

/**
 * Says that this is meant to live on, so that no check reports it, and returns its argument.
 * A resource's buffer serves many allocations, so for its memory pass the pointer.
 *
 * @throws `usage` for anything that no check could report.
 */
export function ignoreLeak<
  T extends DevicePtr | Handle | GPUBuffer | GPUTexture | GPUQuerySet | ExecutionPolicy | Resource,
>(target: T): T {
  const memory = recordOf(target);
  if (memory) memory.ignored = true;
  return target;
}

function recordOf(target: unknown): Memory | undefined {
  if (target instanceof DevicePtr) {
    const { control, buffer } = liveRegion(target as DevicePtr).allocation;
    return control ? memoryOf(control) : memoryOfRaw(buffer.raw);
  }
  const owned = ownedByHandle(target);
  if (owned) return memoryOf(owned.control);
  if (target instanceof ExecutionPolicy || target instanceof Resource) return memoryOfScope(target);
  const isQuerySet = hasMethod(target, 'destroy') && 'count' in (target as object);
  if (isBuffer(target) || hasMethod(target, 'createView') || isQuerySet) {
    return memoryOfRaw(target as Raw);
  }
  const expected = 'a pointer, a handle, a buffer, a texture, a query set, a policy or a resource';
  return wrongType('what to ignore', expected, target);
}
