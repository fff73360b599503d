// Records copies to and from boxes of texels that have passed every check. Only a native copy can
// reach a texture of any format, and it needs padded rows. So it goes between the texture and
// scratch, a band of rows at a time, and a kernel packs or pads those rows.

import { Region } from '../commands/region.js';
import { DEVICE_USAGE } from '../core/buffer-usage.js';
import { UINT8 } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import type { Allocation } from '../lifetime/allocation.js';
import type { CommandTarget } from '../queue/command-target.js';
import { ScratchPool, type Scratch } from '../staging/scratch-pool.js';
import { eachByteRange } from '../transfer/byte-ranges.js';
import { recordCopy } from '../transfer/record-copy.js';
import { recordPatternFill } from '../transfer/record-fill.js';
import { partBytes, recordUpload } from '../transfer/record-upload.js';
import { writeBindable } from '../transfer/unbindable.js';
import { READ, WRITE } from '../usage/tracked.js';
import type { TexelBox } from './texel-box.js';

/** What one native copy carries: some rows of one layer, or some whole layers. */
interface Band {
  /** Rows are numbered through all the layers, in the order that the view has them. */
  readonly firstRow: number;
  readonly rowCount: number;
}

/** Handles some bytes of a band in scratch. `first` is their place among the box's packed bytes. */
type VisitBytes = (bytes: Region, first: number) => void;

/** Records a copy of the box's packed bytes, from `first` on, that fills `destination`. */
export function recordFromTexels(
  target: CommandTarget,
  box: TexelBox,
  first: number,
  destination: Region,
): void {
  if (destination.length === 0) return;
  const pool = box.device.get(ScratchPool);
  writeBindable(target, destination, (part, firstElement) => {
    const start = first + firstElement * part.type.size;
    const end = start + part.layout.byteLength;
    for (const band of bandsOf(box, pool.chunkSize, start, end)) {
      pool.lend(band.rowCount * box.paddedRowBytes, (scratch) => {
        recordNativeCopy(target, box, band, scratch, 'copyTextureToBuffer');
        eachPartOf(box, band, scratch, (bytes, at) => {
          const [from, to] = [Math.max(at, start), Math.min(at + bytes.length, end)];
          eachByteRange(part, from - start, to - from, (range, done) => {
            recordCopy(target, bytes.slice(from - at + done, range.length), range);
          });
        });
      });
    }
  });
}

/** Records a copy of a region into the box's packed bytes from `start` on, which are whole rows. */
export function recordToTexels(
  target: CommandTarget,
  source: Region,
  box: TexelBox,
  start = 0,
): void {
  for (const band of bandsOf(
    box,
    box.device.get(ScratchPool).chunkSize,
    start,
    start + source.layout.byteLength,
  )) {
    store(target, box, band, (bytes, first) => {
      eachByteRange(source, first - start, bytes.length, (range, done) => {
        recordCopy(target, range, bytes.slice(done, range.length));
      });
    });
    // The source of a stream's part is scratch, which does not last through a submit.
    if (source.allocation.control) target.endPart();
  }
}

export function recordTexelUpload(target: CommandTarget, data: Uint8Array, box: TexelBox): void {
  for (const band of bandsOf(box, partBytes(target))) {
    if (band.firstRow > 0) target.endPart();
    store(target, box, band, (bytes, first) => {
      recordUpload(target, data.subarray(first, first + bytes.length), bytes);
    });
  }
}

/** `texel` is the bytes of one block, which divide a padded row. */
export function recordTexelFill(target: CommandTarget, texel: Uint8Array, box: TexelBox): void {
  const pool = box.device.get(ScratchPool);
  for (const band of bandsOf(box, pool.chunkSize)) {
    const byteLength = band.rowCount * box.paddedRowBytes;
    pool.lend(byteLength, (scratch) => {
      recordPatternFill(target, texel, Region.packed(scratch, UINT8, byteLength));
      recordNativeCopy(target, box, band, scratch, 'copyBufferToTexture');
    });
  }
}

/** Records a copy between two boxes of as many bytes. If they overlap, the source is saved whole. */
export function recordTexelCopy(target: CommandTarget, source: TexelBox, box: TexelBox): void {
  const pool = box.device.get(ScratchPool);
  const bands = bandsOf(box, pool.chunkSize);
  for (const together of source.overlaps(box) ? [bands] : bands.map((band) => [band])) {
    const saved: Region[] = [];
    try {
      for (const { firstRow, rowCount } of together) {
        const byteLength = rowCount * box.rowBytes;
        saved.push(Region.packed(pool.take(byteLength, DEVICE_USAGE), UINT8, byteLength));
        recordFromTexels(target, source, firstRow * box.rowBytes, saved.at(-1)!);
      }
      together.forEach((band, at) => {
        store(target, box, band, (bytes, first) => {
          const packed = saved[at]!.slice(first - band.firstRow * box.rowBytes, bytes.length);
          recordCopy(target, packed, bytes);
        });
      });
    } finally {
      for (const { allocation } of saved) pool.put(allocation as Scratch);
    }
    target.endPart();
  }
}

/** Lets `write` set a band's bytes in scratch, and copies them to the texture. */
function store(target: CommandTarget, box: TexelBox, band: Band, write: VisitBytes): void {
  box.device.get(ScratchPool).lend(band.rowCount * box.paddedRowBytes, (scratch) => {
    eachPartOf(box, band, scratch, write);
    recordNativeCopy(target, box, band, scratch, 'copyBufferToTexture');
  });
}

/** The bands that cover some of the packed bytes. Each takes up to `maxBytes`, if WebGPU allows. */
function bandsOf(box: TexelBox, maxBytes: number, start = 0, end = box.byteLength): Band[] {
  const { rowBytes, rowsPerLayer, byLayers } = box;
  if (end === start) return [];
  const unit = byLayers ? rowsPerLayer : 1;
  const most = Math.max(Math.floor(maxBytes / box.paddedRowBytes), unit);
  const endRow = Math.ceil(end / rowBytes / unit) * unit;
  const bands: Band[] = [];
  for (let firstRow = Math.floor(start / rowBytes / unit) * unit; firstRow < endRow;) {
    const wanted = Math.min(most, endRow - firstRow);
    const restOfLayer = rowsPerLayer - (firstRow % rowsPerLayer);
    const hasWholeLayers = restOfLayer === rowsPerLayer && wanted >= rowsPerLayer;
    const rowCount = hasWholeLayers
      ? wanted - (wanted % rowsPerLayer)
      : Math.min(wanted, restOfLayer);
    bands.push({ firstRow, rowCount });
    firstRow += rowCount;
  }
  return bands;
}

/**
 * Visits a band's bytes in scratch without their padding: all at once, or a row at a time if they are
 * flipped. The scheduler merges those rows into tables, so they still take few dispatches.
 */
function eachPartOf(box: TexelBox, band: Band, scratch: Allocation, visit: VisitBytes): void {
  const { rowBytes, paddedRowBytes } = box;
  const { firstRow, rowCount } = band;
  const width = rowBytes === paddedRowBytes ? 0 : rowBytes;
  if (!box.flipY) {
    const layout = new Layout(1, 0, rowCount * rowBytes, 1, width, width && paddedRowBytes);
    return visit(Region.of(scratch, UINT8, layout), firstRow * rowBytes);
  }
  const height = Math.min(rowCount, box.rowsPerLayer);
  for (let row = 0; row < rowCount; row++) {
    const mirrored = row + height - 1 - 2 * (row % height);
    const layout = new Layout(1, mirrored * paddedRowBytes, rowBytes);
    visit(Region.of(scratch, UINT8, layout), (firstRow + row) * rowBytes);
  }
}

function recordNativeCopy(
  target: CommandTarget,
  box: TexelBox,
  { firstRow, rowCount }: Band,
  scratch: Allocation,
  method: 'copyTextureToBuffer' | 'copyBufferToTexture',
): void {
  const { texture, mipLevel, aspect, rowsPerLayer, paddedRowBytes, block } = box;
  const rows = Math.min(rowCount, rowsPerLayer);
  const inLayer = firstRow % rowsPerLayer;
  const top = box.flipY ? rowsPerLayer - inLayer - rows : inLayer;
  const [x, y, z] = box.origin;
  const origin: [number, number, number] = [
    x,
    y + top * block.height,
    z + Math.floor(firstRow / rowsPerLayer),
  ];
  const texels = { texture, mipLevel, aspect, origin };
  const bytes = { buffer: scratch.buffer.raw, bytesPerRow: paddedRowBytes, rowsPerImage: rows };
  const size: [number, number, number] = [box.size[0], rows * block.height, rowCount / rows];
  const toTexture = method === 'copyBufferToTexture';
  const { log } = target;
  if (!toTexture) box.access(log, READ, origin, size);
  log.access(scratch, 0, rowCount * paddedRowBytes, toTexture ? READ : WRITE);
  if (toTexture) box.access(log, WRITE, origin, size);
  log.add({
    outsidePass: true,
    encode(pass) {
      if (toTexture) pass.encoder().copyBufferToTexture(bytes, texels, size);
      else pass.encoder().copyTextureToBuffer(texels, bytes, size);
    },
  });
}
