import { Region } from '../commands/region.js';
import { wrongType } from '../core/checks.js';
import { BFLOAT16, FLOAT16, typeOfConstructor, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { Layout } from '../core/layout.js';
import { regionOf } from '../pointers/device-ptr.js';
import { texelOperationsOf, type Sink } from '../pointers/texel-operand.js';
import { checkDestination } from '../transfer/access.js';
import { admitRegion } from '../transfer/admit.js';
import { eachByteRange } from '../transfer/byte-ranges.js';
import { recordCopy } from '../transfer/record-copy.js';

/** The sink of a pointer or of texels. `from` is the type of the stream's elements, if that differs. */
export function sinkOf(destination: unknown, from: unknown): Sink {
  const onTexels = texelOperationsOf(destination);
  if (onTexels && from !== undefined)
    fail('usage', 'Texels take bytes as they are. Convert into a pointer, and copy that.');
  if (onTexels) return onTexels.sink(destination);
  const region = regionOf('the destination', destination);
  return pointerSink(region, from === undefined ? region.type : sourceType(from));
}

function sourceType(from: unknown): ElementInfo {
  if (from === 'float16') return FLOAT16;
  if (from === 'bfloat16') return BFLOAT16;
  const expected = "a typed-array constructor, 'float16' or 'bfloat16'";
  if (typeof from === 'string')
    fail('usage', `Expected from to be ${expected}, but got ${named(from)}.`);
  if (typeof from !== 'function') wrongType('from', expected, from);
  return typeOfConstructor(from);
}

function pointerSink(region: Region, type: ElementInfo): Sink {
  const { device, label, allocation, buffer, layout } = region;
  const { size } = type;
  checkDestination(region);
  const elements = (first: number, count: number): Region =>
    region.slice(first / size, Math.floor(count / size));
  /** Only a source that ends early leaves a part of an element, and that is never converted. */
  const eachRest = (
    first: number,
    count: number,
    visit: (range: Region, done: number) => void,
  ): void => eachByteRange(region, first + count - (count % size), count % size, visit);
  return {
    device,
    label,
    byteLength: region.length * size,
    unitBytes: size,
    control: allocation.control,
    backing: buffer,
    end: layout.end,
    admit(executor, first, count) {
      checkDestination(elements(first, count));
      if (count % size !== 0) eachRest(first, count, checkDestination);
      return admitRegion(executor, region, true);
    },
    record(target, bytes, first) {
      const count = bytes.length;
      const whole = elements(first, count);
      recordCopy(
        target,
        Region.of(bytes.allocation, type, new Layout(size, bytes.layout.byteOffset, whole.length)),
        whole,
      );
      if (count % size === 0) return;
      eachRest(first, count, (range, done) =>
        recordCopy(target, bytes.slice(whole.length * size + done, range.length), range),
      );
    },
  };
}
