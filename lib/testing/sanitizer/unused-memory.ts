// Finds the memory that is made and never used: no command names it, and the library only uploads to it.

import type { QueueRecord } from '../usage/events.js';
import type { Life, Shadow } from './shadow.js';
import type { Sighting } from './tally.js';

export class UnusedMemory {
  readonly #live = new Map<Life, Shadow>();
  readonly #report: (sighting: Sighting, queue: QueueRecord) => void;

  constructor(report: (sighting: Sighting, queue: QueueRecord) => void) {
    this.#report = report;
  }

  add(shadow: Shadow, life: Life): void {
    if (life.byteLength === 0) return;
    shadow.mark('unused', life.start, life.end, life);
    this.#live.set(life, shadow);
  }

  /** Says whether this is the first use of any of these addresses. */
  markUsed(shadow: Shadow, start: number, end: number): boolean {
    const lives = shadow.unusedWithin(start, end);
    for (const life of lives) this.#remove(shadow, life);
    return lives.length > 0;
  }

  /** The library tells of each write, and then says which of them were only uploads. */
  countWrite(shadow: Shadow, start: number, end: number, change: 1 | -1): void {
    for (const life of shadow.unusedWithin(start, end)) life.deviceWrites += change;
  }

  freed(shadow: Shadow, life: Life): void {
    if (this.#remove(shadow, life) && life.deviceWrites === 0)
      this.#report(sightingOf(shadow, life), life.queue);
  }

  /** The live memory that was made after this time, and that nothing has used. */
  since(time: number): [Sighting, QueueRecord][] {
    const lives = [...this.#live].filter(([life]) => life.bornAt > time && life.deviceWrites === 0);
    return lives.map(([life, shadow]) => [sightingOf(shadow, life), life.queue]);
  }

  #remove(shadow: Shadow, life: Life): boolean {
    if (!this.#live.delete(life)) return false;
    shadow.unmark('unused', life.start, life.end);
    return true;
  }
}

function sightingOf(shadow: Shadow, life: Life): Sighting {
  return { ...shadow.sighting('unused', life, {}), byteLength: life.byteLength };
}
