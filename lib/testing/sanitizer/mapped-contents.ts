// The first contents of a buffer may come through a mapping, of which the queue knows nothing.

import { patchInstance } from '../../device/patch.js';
import { currentCall } from '../stacks/current-call.js';

/** Gives `onWrite` each range of a buffer that is mapped at creation, just before it is unmapped. */
export function followMapping(
  buffer: GPUBuffer,
  onWrite: (start: number, bytes: Uint8Array) => void,
): void {
  const ranges: [start: number, bytes: ArrayBuffer][] = [];
  const restores = [
    patchInstance(
      buffer,
      'getMappedRange',
      (original) =>
        function (...args) {
          const bytes = original.apply(this, args) as ArrayBuffer;
          ranges.push([args[0] ?? 0, bytes]);
          return bytes;
        },
    ),
    patchInstance(
      buffer,
      'unmap',
      (original) =>
        function unmap(...args) {
          for (const restore of restores) restore();
          currentCall.begin(unmap);
          // A destroy() has detached them, and left no bytes.
          for (const [start, bytes] of ranges)
            if (bytes.byteLength > 0) onWrite(start, new Uint8Array(bytes));
          return original.apply(this, args);
        },
    ),
  ];
}
