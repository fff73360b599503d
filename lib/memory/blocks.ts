// The top of a stack of allocators, where memory gets an owner and loses it. Only here does a request
// make a cache evict, and only here does a free wait for users' encoders.

import type { Tenant, Tracked } from '../usage/tracked.js';
import { Refusal, type Allocator, type Kind, type Placement } from './allocator.js';
import { evictionsFor } from './eviction.js';

/** Takes a block or a texture, or throws. An `isOptional` request evicts nothing. */
export function takeBlock(
  allocator: Allocator,
  byteLength: number,
  kind: Kind,
  label: string,
  alignment: number,
  isOptional = false,
): Placement {
  let result = allocator.acquire(byteLength, kind, label, alignment);
  let evictions: (() => void)[] | null = null;
  while (result instanceof Refusal) {
    // What an eviction gains is only estimated, so the request is tried again after each.
    if (!evictions?.length) evictions = isOptional ? [] : evictionsFor(result, allocator).reverse();
    const evict = evictions.pop();
    if (!evict) throw result.toError(label);
    evict();
    result = allocator.acquire(byteLength, kind, label, alignment);
  }
  return result;
}

/** The owner of a block, with what the tracker knows of it so far. */
export interface BlockTenant extends Tenant {
  readonly trackedIfAny: Tracked | null;
}

/** Tells the tracker of a new owner. */
export function moveIn(
  { tracker }: Allocator,
  { backing, isWhole }: Placement,
  tenant: Tenant,
): void {
  const { tracked } = backing;
  const { byteOffset, byteLength, label } = tenant;
  tracked.addBlock(tenant, isWhole);
  if (byteOffset < tracked.freedEnd && tracked.freedStart < byteOffset + byteLength)
    tracker.noteReuse(label);
}

/** Gives a block back once no encoder uses it. `wasSeen` says whether its owner let the raw object out. */
export function giveBlock(
  allocator: Allocator,
  placement: Placement,
  byteLength: number,
  tenant: BlockTenant,
  wasSeen: boolean,
): void {
  const { backing, isWhole } = placement;
  const { tracked: resource } = backing;
  const { tracker } = allocator;
  const { trackedIfAny, byteOffset } = tenant;
  const end = byteOffset + byteLength;
  // Whoever has seen a slab can reach any block of it.
  if (wasSeen || (!isWhole && backing.hasEscaped)) {
    resource.freedStart = Math.min(resource.freedStart, byteOffset);
    resource.freedEnd = Math.max(resource.freedEnd, end);
  }
  if (!tracker.hasSeenSubmit && wasSeen && trackedIfAny?.lastUser === 0)
    tracker.hasFreedUnrecorded = true;
  if (trackedIfAny && !isWhole) tracker.onBlockFreed?.();
  if (trackedIfAny?.users || tracker.frees.hasIndirectUsers(resource, byteOffset, end)) {
    return giveAfterEncoders(allocator, placement, byteLength, tenant);
  }
  resource.removeBlock(tenant);
  allocator.release(placement, byteLength);
}

function giveAfterEncoders(
  allocator: Allocator,
  placement: Placement,
  byteLength: number,
  tenant: Tenant,
): void {
  const { frees } = allocator.tracker;
  const { tracked } = tenant;
  const moveOut = (): void => {
    allocator.countHeld(-byteLength);
    tracked.resource.removeBlock(tenant);
  };
  allocator.countHeld(byteLength);
  const hold = frees.afterEncoders(tracked, () => {
    moveOut();
    allocator.withdrawOffers?.(tracked.lastUser);
    allocator.release(placement, byteLength);
  });
  const { users, hasSeveralUsers, lastUser, resource, start, end } = tracked;
  if (!hold || users !== 1 || hasSeveralUsers || frees.hasIndirectUsers(resource, start, end))
    return;
  allocator.offerToEncoder?.(lastUser, placement, () => {
    if (!hold.isWaiting) return false;
    hold.cancel();
    moveOut();
    allocator.count(byteLength, -1);
    return true;
  });
}
