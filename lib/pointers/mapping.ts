import type { Region } from '../commands/region.js';
import { scoped, type Scoped } from '../core/disposal.js';
import { constructorOf, type TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import type { Token } from '../core/finalizer.js';
import { checkReachable } from '../transfer/access.js';
import { mapStaging, unmapStaging } from '../transfer/staging.js';

/** Staging that the host can use in place. Disposing it unmaps, which empties `array`. */
export interface Mapping<T extends TypedArray> extends Scoped {
  readonly array: T;
}

/** What mapped memory has to keep alive. Dawn crashes if a buffer is collected under its range. */
const anchors = new WeakMap<object, object | null>();

/** @internal */
export function mapRegion<T extends TypedArray>(
  region: Region,
  token: Token | null,
): Promise<Mapping<T>> {
  const { allocation, buffer, label, layout, type } = region;
  if (!buffer.mappable) {
    fail('usage', `Cannot map ${named(label)}: it is device memory. Use read(), or \`staging\`.`);
  }
  if (!layout.packed) {
    fail('usage', `Cannot map ${named(label)}: it has gaps. Map the range that it was cut from.`);
  }
  checkReachable(region);
  const mapping = mapStaging(region).then((bytes) => {
    allocation.checkLive();
    const array = new (constructorOf(type))(bytes.buffer, bytes.byteOffset, layout.length);
    // The token goes with the array and not with its ArrayBuffer. The finalizer can reach that
    // through the GPUBuffer, and would then never see the token collected.
    anchors.set(array, token).set(bytes.buffer, buffer.raw);
    return { ...scoped(() => unmapStaging(allocation)), array: array as unknown as T };
  });
  return region.device.rejectIfLost(mapping);
}
