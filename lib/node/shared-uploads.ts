// WebGPU uploads from any buffer or view. Dawn in Node crashes on a view of a `SharedArrayBuffer`, which
// is what threaded WebAssembly has, and refuses that buffer itself and any `DataView`. So these
// wrappers give it a copy. They copy only what is uploaded, since the view may be a whole heap.

import { isDataView, isSharedArrayBuffer } from 'node:util/types';
import { builtIn, typeOfArray } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';
import type { Method } from '../device/patch.js';

/** The most that one texel or block of any format takes. */
const MAX_BLOCK_BYTES = 16;

/** The bytes of data that Dawn cannot take, or undefined for any other. */
function refusedBytes(data: unknown): Uint8Array | undefined {
  if (!ArrayBuffer.isView(data))
    return isSharedArrayBuffer(data) ? new Uint8Array(data) : undefined;
  const isRefused = isDataView(data) || isSharedArrayBuffer(builtIn(Uint8Array, 'buffer', data));
  return isRefused ? bytesOf(data) : undefined;
}

function guardWriteBuffer(original: Method): Method {
  return function (...args) {
    const bytes = refusedBytes(args[2]);
    if (!bytes) return original.apply(this, args);
    const [buffer, bufferOffset, data, dataOffset = 0, size] = args as unknown[];
    const unit = typeOfArray(data)?.size ?? 1;
    const start = Number(dataOffset) * unit;
    const end = size === undefined ? bytes.length : start + Number(size) * unit;
    if (!(0 <= start && start <= end && end <= bytes.length)) {
      const message = `writeBuffer cannot take bytes ${start} to ${end} of ${bytes.length}.`;
      throw new DOMException(message, 'OperationError');
    }
    return Reflect.apply(original, this, [
      buffer,
      bufferOffset,
      bytes.slice(start, end),
    ]) as unknown;
  };
}

function guardWriteTexture(original: Method): Method {
  return function (...args) {
    const bytes = refusedBytes(args[1]);
    if (!bytes) return original.apply(this, args);
    const [destination, , layout, size] = args as unknown[];
    const extent = size as Iterable<number> | GPUExtent3DDict;
    const [width = 0, height = 1, depth = 1] =
      Symbol.iterator in extent ? extent : [extent.width, extent.height, extent.depthOrArrayLayers];
    const { offset = 0, bytesPerRow, rowsPerImage } = layout as GPUTexelCopyBufferLayout;
    if (!(offset >= 0)) throw new TypeError(`writeTexture cannot start at byte ${offset}.`);
    const most = (bytesPerRow ?? width * MAX_BLOCK_BYTES) * (rowsPerImage ?? height) * depth;
    const copy = bytes.slice(offset, offset + most);
    const fromStart = { bytesPerRow, rowsPerImage };
    const copied = [destination, copy, fromStart, [width, height, depth]];
    return Reflect.apply(original, this, copied) as unknown;
  };
}

/** The methods of `GPUQueue` that take host data, with their guards. */
export const UPLOAD_GUARDS = { writeBuffer: guardWriteBuffer, writeTexture: guardWriteTexture };
