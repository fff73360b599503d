// The sections that run in both Node and Chromium, by the name that chooses each.
// ../harness/rows.mts shows how to write a group of rows.
import type { Section } from '../harness/rows.mjs';
import { GiB, KiB, MiB } from '../harness/units.mjs';
import { chain } from '../programs/chain.mjs';
import { decode } from '../programs/decode.mjs';
import { tensors, widening } from '../programs/loader.mjs';
import { scatter } from '../programs/scatter.mjs';
import { scene } from '../programs/scene.mjs';
import { arenaScaling, fromDevice, tracked, uninitialized } from './allocation.mjs';
import { defaultLimits, maximumLimits } from './bandwidth.mjs';
import { cacheScaling } from './cache.mjs';
import { dispatches } from './dispatches.mjs';
import { downloads, manyReads, mappedDownload, scratchKept } from './downloads.mjs';
import { byteLayouts, narrowing, paddedRows, wideTypes } from './layouts.mjs';
import { bufferScaling, changingBuffers, manyBuffers, manyPairs } from './many-buffers.mjs';
import { appends, stream } from './growing.mjs';
import { rawFrame, sanitizedFrame } from './raw-frame.mjs';
import * as ranges from './ranges.mjs';
import { filledTemporaries, zeroedAllocations, zeroedTemporaries } from './temporaries.mjs';
import { textureRead, textureUpload } from './textures.mjs';
import { fromData, uploads } from './uploads.mjs';

export const SECTIONS: Record<string, Section> = {
  programs: {
    title: 'Whole programs, for each object or operation, with the time in JavaScript in brackets',
    groups: [scene, decode, scatter, chain],
  },
  models: { title: 'Loading a model', groups: [tensors, widening] },
  frames: {
    title: 'The work of a frame, per operation',
    groups: [
      manyBuffers,
      changingBuffers,
      manyPairs,
      ranges.uploadsInto(1),
      ranges.uploadsInto(2),
      ranges.recordedCopies,
      dispatches,
      zeroedTemporaries,
      manyReads,
      rawFrame,
    ],
  },
  operations: {
    title: 'Other small operations, each',
    groups: [
      ranges.scattered,
      ranges.loneCopies,
      ranges.loneUploads,
      fromData,
      filledTemporaries(256, MiB),
      filledTemporaries(1024, 4 * KiB),
    ],
  },
  layouts: {
    title: 'Layouts and conversions, by the bytes that any kernel must read and write',
    groups: [byteLayouts, narrowing, paddedRows, wideTypes],
  },
  bandwidth: {
    title: 'Large copies and fills, by the bytes read and written',
    groups: [defaultLimits, maximumLimits],
  },
  transfers: {
    title: 'Between host and device',
    groups: [
      uploads(16 * MiB, 4),
      uploads(256 * MiB, 1),
      downloads(16 * MiB, 2),
      downloads(256 * MiB, 1),
      mappedDownload,
      downloads(4, 20),
      scratchKept(16 * MiB),
      scratchKept(GiB),
    ],
  },
  assets: {
    title: 'Textures, streams and vectors',
    groups: [textureRead, textureUpload, stream, appends],
  },
  allocation: {
    title: 'Allocate and free, each',
    groups: [fromDevice, zeroedAllocations, uninitialized],
  },
  scaling: {
    title: 'The cost of an operation among many more',
    groups: [
      ranges.rangeScaling,
      arenaScaling('block'),
      arenaScaling('owner'),
      bufferScaling,
      cacheScaling,
    ],
  },
  // This comes last, since code that has run under a check stays slower afterwards.
  checks: { title: 'The cost of the checks, per operation', groups: [tracked, sanitizedFrame] },
};
