import { Region } from '../commands/region.js';
import { UINT8 } from '../core/element-types.js';
import { Layout } from '../core/layout.js';

/**
 * Visits `count` of the bytes of a region's elements, from byte `first` on, as regions of bytes. They
 * may start and end inside an element. `done` is how many of them came before each range.
 */
export function eachByteRange(
  region: Region,
  first: number,
  count: number,
  visit: (range: Region, done: number) => void,
): void {
  const layout = region.layout.simplified();
  const { size, step, width } = layout;
  for (let done = 0, length; done < count; done += length) {
    const rest = layout.slice(Math.floor((first + done) / size));
    const skipped = (first + done) % size;
    // As bytes, elements with gaps between them are rows. So if they have rows too, each goes alone.
    const elements = step === size || width === 0 ? rest.length : width - rest.column;
    const bytes =
      step === size
        ? rest.regrouped(1)
        : new Layout(1, rest.byteOffset, elements * size, 1, size, step);
    length = Math.min(bytes.length - skipped, count - done);
    visit(Region.of(region.allocation, UINT8, bytes.slice(skipped, length)), done);
  }
}
