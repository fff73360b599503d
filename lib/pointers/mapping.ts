import type { Lease } from '../core/allocation.js';
import { scoped, type Scoped } from '../core/disposal.js';
import { constructorOf, type TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import type { Region } from '../core/region.js';
import { timelineOf } from '../execution/timeline.js';
import { mapStaging, unmapStaging } from '../transfer/staging.js';

/** Staging that the host can use in place. Disposing it unmaps, which empties `array`. */
export interface Mapping<T extends TypedArray> extends Scoped {
  readonly array: T;
}

/** What mapped memory has to keep alive. Dawn crashes if a buffer is collected under its range. */
const anchors = new WeakMap<object, object>();

/** @internal */
export function mapRegion<T extends TypedArray>(region: Region, lease: Lease): Promise<Mapping<T>> {
  const { allocation, buffer, label, layout, type } = region;
  if (!buffer.mappable) {
    fail('usage', `Cannot map ${named(label)}: it is device memory. Use read(), or \`staging\`.`);
  }
  if (!layout.packed) {
    fail('usage', `Cannot map ${named(label)}: it has gaps. Map the range that it was cut from.`);
  }
  const mapping = mapStaging(region).then((bytes) => {
    allocation.checkLive();
    const array = new (constructorOf(type))(bytes.buffer, bytes.byteOffset, layout.length);
    // The buffer holds its range, and the finalizer the buffer, so a range must not hold the lease.
    anchors.set(array, lease).set(bytes.buffer, buffer.raw);
    return { ...scoped(() => unmapStaging(allocation)), array: array as unknown as T };
  });
  return timelineOf(region.device).loss.guard(mapping);
}
