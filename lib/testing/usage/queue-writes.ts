// Reads the arguments of the queue's three writes, which WebGPU has accepted by then.

import { texelBlock } from '../../core/texture-formats.js';
import { ORIGIN_KEYS, SIZE_KEYS, texelExtent, tripleOf } from '../../usage/texel-extent.js';
import { useListeners, writeClock, type Contents, type QueueRecord } from './events.js';
import { recordOfRaw, type ResourceRecord } from './resources.js';

type Destination = Omit<GPUTexelCopyTextureInfo, 'texture'>;

export function bytesOf(data: AllowSharedBufferSource): Uint8Array {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

function tell(
  queue: QueueRecord,
  resource: ResourceRecord,
  start: number,
  end: number,
  contents: Contents,
): void {
  writeClock.now++;
  for (const listener of useListeners) listener.wrote?.(queue, resource, start, end, contents);
}

export function writeBuffer(queue: QueueRecord, args: readonly unknown[]): void {
  const [buffer, start, data, skipped = 0, count] = args as [
    GPUBuffer,
    number,
    Uint8Array,
    number?,
    number?,
  ];
  const unit = data.BYTES_PER_ELEMENT ?? 1;
  const first = skipped * unit;
  const byteLength = count === undefined ? data.byteLength - first : count * unit;
  tell(queue, recordOfRaw(buffer), start, start + byteLength, { bytes: bytesOf(data), first });
}

export function writeTexture(queue: QueueRecord, args: readonly unknown[]): void {
  const [destination, data, layout, size] = args as [
    GPUTexelCopyTextureInfo,
    Uint8Array,
    GPUTexelCopyBufferLayout,
    unknown,
  ];
  const { texture } = destination;
  const { offset = 0, bytesPerRow = 0, rowsPerImage = 0 } = layout;
  const [resource, bytes] = [recordOfRaw(texture), bytesOf(data)];
  eachRow(texture, destination, size, (start, end, row, layer) => {
    const first = offset + (layer * rowsPerImage + row) * bytesPerRow;
    tell(queue, resource, start, end, { bytes, first });
  });
}

export function copyExternalImageToTexture(queue: QueueRecord, args: readonly unknown[]): void {
  const [{ source }, destination, size] = args as [
    GPUCopyExternalImageSourceInfo,
    GPUTexelCopyTextureInfo,
    unknown,
  ];
  const { texture } = destination;
  const [resource, contents] = [recordOfRaw(texture), { image: source }];
  eachRow(texture, destination, size, (start, end) => tell(queue, resource, start, end, contents));
}

/** Visits each row of blocks in a box. The tracker's addresses count texels, and these count bytes. */
export function eachRow(
  texture: GPUTexture,
  { mipLevel = 0, aspect, origin }: Destination,
  size: unknown,
  visit: (start: number, end: number, row: number, layer: number) => void,
): void {
  const { format } = texture;
  const block = texelBlock(aspect === 'stencil-only' ? 'stencil8' : format);
  const inBlocks = ([x, y, z]: readonly [number, number, number]): [number, number, number] => [
    Math.ceil(x / block.width),
    Math.ceil(y / block.height),
    z,
  ];
  const box = inBlocks(tripleOf(size, SIZE_KEYS, 1));
  const [, rows, layers] = box;
  // WebGPU refuses such a box later, and it may have billions of rows.
  if (rows > texture.height || layers > texture.depthOrArrayLayers) return;
  const corner = inBlocks(tripleOf(origin, ORIGIN_KEYS, 0));
  let index = 0;
  texelExtent(format, mipLevel, aspect, corner, box).runs!.forEach((start, end) => {
    visit(start * block.byteLength, end * block.byteLength, index % rows, Math.floor(index / rows));
    index++;
  });
}
