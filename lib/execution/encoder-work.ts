// What `recordInto` has put into encoders that users are yet to submit. The timeline would overtake
// that work, so a read of its results is refused, and so is a move of the memory that it writes.

import type { AccessVisitor, Command, NamedTexture, WrittenTexture } from '../commands/command.js';
import type { Allocation, Region } from '../commands/region.js';
import { fail, named } from '../core/errors.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { EncoderStatus } from './queue.js';

/** The work of each of a device's scopes that is open, or whose encoder may still be unsubmitted. */
export class UnsubmittedWork {
  readonly all = new Set<EncoderWork>();
}

/** The memory that one scope's commands have yet to write. */
export class EncoderWork implements AccessVisitor {
  /** The commands that it has not looked at yet. Most scopes are never asked, so that waits. */
  readonly unseen: Command[] = [];
  isScopeOpen = true;
  /** For each buffer, pairs of a start and an end. */
  readonly #ranges = new Map<DeviceBuffer, number[]>();
  readonly #textures = new Set<WrittenTexture>();

  constructor(
    /** Null unless `attach` has seen the encoder. Only then is the work kept after its scope. */
    readonly status: EncoderStatus | null,
    /** Tells encoders apart. It is the status if there is one, so that the encoder can be collected. */
    readonly encoder: object,
  ) {}

  get isUnsubmitted(): boolean {
    return this.isScopeOpen || this.status?.is === 'open';
  }

  textures(written: WrittenTexture): void {
    this.#textures.add(written);
  }

  read(allocation: Allocation, start: number, end: number): void {
    // Mapping staging that the encoder reads would void the user's submit.
    if (allocation.buffer.mappable) this.write(allocation, start, end);
  }

  write({ buffer }: Allocation, start: number, end: number): void {
    const ranges = this.#ranges.get(buffer);
    if (ranges) ranges.push(start, end);
    else this.#ranges.set(buffer, [start, end]);
  }

  /** Staging is mapped as a whole, so any work on its buffer counts. */
  overlaps(memory: Region | NamedTexture): boolean {
    for (const command of this.unseen.splice(0)) command.visit(this);
    if ('texture' in memory) return this.#textures.has(memory.texture);
    const { buffer, layout } = memory;
    const ranges = this.#ranges.get(buffer) ?? [];
    for (let at = 0; at < ranges.length; at += 2) {
      if (buffer.mappable || (ranges[at]! < layout.end && layout.byteOffset < ranges[at + 1]!)) {
        return true;
      }
    }
    return false;
  }
}

/**
 * Refuses to read what an open scope's encoder may not have written yet. Staging is refused until the
 * submit even if the scope has ended, since mapping it would void that submit.
 */
export function checkNoEncoderWork(memory: Region | NamedTexture): void {
  const isStaging = 'buffer' in memory && memory.buffer.mappable;
  for (const work of memory.device.get(UnsubmittedWork).all) {
    if ((isStaging ? work.isUnsubmitted : work.isScopeOpen) && work.overlaps(memory)) {
      const who = work.isScopeOpen ? 'an open recordInto scope' : 'an unsubmitted encoder';
      const remedy = work.isScopeOpen ? 'Submit the encoder and end that scope' : 'Submit it';
      fail(
        'usage',
        `Cannot read or map ${named(memory.label)}: ${who} has work on it. ${remedy} first.`,
      );
    }
  }
}

/**
 * Says whether the encoder of `own` may be going to write a region that is about to move. It refuses
 * the move if another encoder is, since that write would go to the old place.
 */
export function checkCanMove(region: Region, own: EncoderWork | undefined): boolean {
  // A pass of the user's can write any buffer that they have seen.
  let mayWrite = own !== undefined && region.buffer.exposed;
  for (const work of region.device.get(UnsubmittedWork).all) {
    if (work.encoder === own?.encoder) {
      mayWrite ||= work.overlaps(region);
    } else if (work.isUnsubmitted && work.overlaps(region)) {
      fail(
        'usage',
        `Cannot move ${named(region.label)} to another block: recordInto has put work on it into an ` +
          'encoder. Submit that encoder and end its scope first, or pass a policy that records into ' +
          'it. If the encoder was dropped, call clear() and shrinkToFit(), and fill the vector again.',
      );
    }
  }
  return mayWrite;
}
