// WebGPU says late that a vector's new block could not be made, or that the copy into it was lost. So the
// vector keeps each block that it has left until its move is known to have succeeded.

import type { Region } from '../commands/region.js';
import type { GpuPtrError } from '../core/errors.js';
import { runReporting } from '../core/reports.js';
import { Caches, type Cache } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import type { Allocator } from '../memory/allocator.js';
import { BlockControlBlock } from '../owners/block-control-block.js';

/** A block that a vector has left, and how many elements it had then. */
export interface Move {
  readonly control: ControlBlock;
  readonly block: Region;
  readonly length: number;
}

/** The old blocks of all of a device's vectors. A budget may reclaim them as it does idle memory. */
class OldBlocks implements Cache {
  readonly all = new Set<Move>();

  constructor(device: DeviceState) {
    device.get(Caches).add(this);
  }

  reclaimFor(budget: Allocator): void {
    for (const move of this.all) {
      if (move.control instanceof BlockControlBlock && move.control.allocator.drawsOn(budget))
        this.giveBack(move);
    }
  }

  giveBack(move: Move): void {
    if (this.all.delete(move)) runReporting(() => move.control.giveBack());
  }
}

/** The moves of one vector, oldest first. */
export class PendingMoves {
  readonly #oldBlocks: OldBlocks;
  readonly #moves = new Set<Move>();

  /** `undo` puts the vector back as it was before a move. */
  constructor(
    device: DeviceState,
    public undo: (move: Move, error: GpuPtrError) => void,
  ) {
    this.#oldBlocks = device.get(OldBlocks);
  }

  /** `outcome` gives the error of a move that failed, or null. */
  add(move: Move, outcome: Promise<GpuPtrError | null>): void {
    this.#moves.add(move);
    this.#oldBlocks.all.add(move);
    void outcome.then((error) => {
      const moves = [...this.#moves];
      this.#moves.delete(move);
      if (!error || !this.#oldBlocks.all.delete(move)) return this.#oldBlocks.giveBack(move);
      this.undo(move, error);
      for (const later of moves.slice(moves.indexOf(move) + 1)) this.#oldBlocks.giveBack(later);
    });
  }

  /** The vector is gone, so it needs no way back. */
  giveAllBack(): void {
    for (const move of this.#moves) this.#oldBlocks.giveBack(move);
  }
}
