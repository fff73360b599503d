// A span is some words of a resource, with the levels that last used them. It is eight numbers in one
// array, and is named by the index of the first. Objects would be several times slower, because each
// change to a link would have to tell the garbage collector.

import { grown } from '../core/columns.js';

export const START = 0;
export const END = 1;
/** The latest level that wrote the span, and the latest that read or wrote it. */
export const WRITTEN = 2;
export const USED = 3;
/** Its children in a tree. */
export const LEFT = 4;
export const RIGHT = 5;
/** In a grid, its resource's slot and its bucket. */
export const SLOT = 6;
export const BUCKET = 7;
export const FIELDS = 8;

/** The first span stands for none. */
export const NONE = 0;

export class Spans {
  fields = new Int32Array(64 * FIELDS);
  /** The index past the last span. */
  used = FIELDS;

  /** Makes room for two more, so that `fields` stays the same array during one access. */
  reserve(): Int32Array {
    if (this.used + 2 * FIELDS > this.fields.length)
      this.fields = grown(this.fields, this.used + 2 * FIELDS);
    return this.fields;
  }

  add(start: number, end: number, written: number, used: number): number {
    const { fields, used: span } = this;
    this.used += FIELDS;
    fields[span + START] = start;
    fields[span + END] = end;
    fields[span + WRITTEN] = written;
    fields[span + USED] = used;
    fields[span + BUCKET] = -1;
    return span;
  }
}
