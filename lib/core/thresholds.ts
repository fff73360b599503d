// Every size at which an operation changes its route or its kernel. Faults gather at such edges, so
// the planner's proof, the sweep on the device and the generators all take their sizes from this
// table. A size that is listed here is covered by them with no further work.

import { KiB, MiB } from './alignment.js';

/** All of these count bytes. A device's own limits, such as its window size, can lower them. */
export const THRESHOLDS = {
  /** The longest range of a chain, which one workgroup works through alone. */
  chainLink: 8 * KiB,
  /** The longest copy or fill that is merged with others. A longer one is worth its own dispatch. */
  range: 64 * KiB,
  /** From here on a fast kernel for the body, with more dispatches for the edges, beats a slow one. */
  longCopy: 64 * KiB,
  /** Below this, a copy takes no longer than its dispatch, so no shader is specialized for it. */
  shuffle: 256 * KiB,
  /** The first page of host bytes, and the first snapshot that small reads share. */
  page: 64 * KiB,
  /** From here on an upload is worth mapped staging, and a read a mapping of its own. */
  stagedUpload: 512 * KiB,
  /**
   * The parts in which a long upload goes by `writeBuffer`. Dawn carries a write through a ring of
   * 4 MiB and pins new memory for whatever does not fit, so in Node parts of half that go almost three
   * times as fast. In Chromium a write first crosses to another process, where larger parts win.
   */
  writtenPart: ('isSecureContext' in globalThis ? 4 : 2) * MiB,
  /**
   * The parts in which a long upload or read goes through staging. Each costs a mapping and a pass. They
   * are of one size, so that all share one scratch buffer.
   */
  stagedPart: 4 * MiB,
  /** How much of a read goes to staging at the call. The rest has to be saved, or waited for. */
  readInFlight: 12 * MiB,
  /** The most that goes through scratch at a time, and the largest scratch buffer that is kept. */
  scratchChunk: 16 * MiB,
} as const;
