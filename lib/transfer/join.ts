import { WORD } from '../core/alignment.js';
import type { Region } from '../core/region.js';
import { Batch } from '../execution/batch.js';
import type { ExecutionPolicy } from '../execution/policy.js';
import { isRange, Ranges } from '../kernels/commands.js';

// The fast path for thousands of small copies. One that is like the batch's last has passed most
// checks already, since they concern the two buffers, and so it joins that command with no object
// made. Whatever is in doubt here answers false, and takes the ordinary way.

export function joinMove(source: Region, destination: Region, policy?: ExecutionPolicy): boolean {
  const { buffer, layout } = source;
  const { byteOffset, byteLength } = layout;
  if (source.type !== destination.type || !layout.packed) return false;
  const last = joinable(destination, byteLength, policy);
  if (last?.source !== buffer || !isRange(buffer, byteOffset, byteLength, last.limits))
    return false;
  const to = destination.layout.byteOffset;
  if (buffer === last.destination && Math.abs(to - byteOffset) < byteLength + WORD) return false;
  last.ranges.push(byteOffset, to, byteLength);
  policy!.timeline.uses(source, destination);
  return true;
}

export function joinUpload(
  bytes: Uint8Array,
  destination: Region,
  policy?: ExecutionPolicy,
): boolean {
  const last = joinable(destination, bytes.length, policy);
  const from = last?.source ? policy!.timeline.inbox.append(bytes, last.source) : -1;
  if (from < 0) return false;
  last!.ranges.push(from, destination.layout.byteOffset, bytes.length);
  policy!.timeline.uses(null, destination);
  return true;
}

/** The batch's last command, if it can take a write of the first bytes of `destination`. */
function joinable(
  { buffer, layout }: Region,
  byteLength: number,
  policy: ExecutionPolicy | undefined,
): Ranges | undefined {
  if (!(policy instanceof Batch) || policy.ended || !policy.timeline.hasRoom) return undefined;
  const { last } = policy.timeline;
  if (!(last instanceof Ranges) || last.destination !== buffer) return undefined;
  const fits = layout.packed && byteLength <= layout.byteLength;
  return fits && isRange(buffer, layout.byteOffset, byteLength, last.limits) ? last : undefined;
}
