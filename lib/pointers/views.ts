// The arithmetic of views. Each function gives a new region, or throws if there is none.

import { Region } from '../commands/region.js';
import { checkInteger } from '../core/checks.js';
import type { ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { Layout } from '../core/layout.js';
import { checkOptions } from '../core/options.js';

/** Rows with padding between them. All three count elements. */
export interface Pitch {
  readonly width: number;
  readonly height: number;
  /** From the start of one row to the start of the next. */
  readonly rowStride: number;
}

/** @internal */
export function subrange(region: Region, begin: unknown, end: unknown): Region {
  const { allocation, type, byteOffset, length } = region;
  // A frame cuts thousands of these from one endless row.
  if (!region.isPlain || !isIndex(begin) || !isIndex(end) || begin > end || end > length)
    return anySubrange(region, begin, end);
  return Region.packed(allocation, type, end - begin, byteOffset + begin * type.size);
}

function isIndex(value: unknown): value is number {
  return typeof value === 'number' && value >>> 0 === value;
}

function anySubrange(region: Region, begin: unknown, end: unknown): Region {
  const { length, label } = region;
  const first = checkInteger('start', begin, 0, length, label);
  const part = region.slice(first, checkInteger('end', end, first, length, label) - first);
  // A view that starts in the middle of a row comes only from `uninitializedCopy`, and stays usable.
  if (part.layout.column !== 0 && region.layout.column === 0) checkWithinRow(part, first);
  return part;
}

function checkWithinRow(part: Region, first: number): void {
  if (part.layout.inOneRow) return;
  irregular(part, `A range from element ${first}`, 'Start at a row, or stay inside one');
}

/** @internal */
export function reinterpreted(region: Region, type: ElementInfo): Region {
  const { allocation, layout, label } = region;
  if (type.size === layout.size) return Region.of(allocation, type, layout);
  const simple = layout.simplified();
  const { byteOffset, byteLength, step } = simple;
  if (step !== layout.size) irregular(region, `A cast to ${type.name}`, 'Cast first, then stride');
  if (layout.runAlignment(type.size) < type.size) {
    fail(
      'range',
      `Cannot cast ${named(label)} to ${type.name}: its offset ${byteOffset}, its ${byteLength} ` +
        `bytes and any rows must be multiples of ${type.size}. Take a subarray that is.`,
    );
  }
  return Region.of(allocation, type, simple.regrouped(type.size));
}

/** @internal */
export function everyNth(region: Region, step: unknown): Region {
  const { layout } = region;
  const every = Math.min(checkInteger('step', step, 1, undefined, region.label), layout.length);
  if (every <= 1) return region;
  const { size, byteOffset, width, rowStride, column } = layout;
  const length = Math.ceil(layout.length / every);
  const spaced = (bytes: number, ...rows: number[]): Region =>
    region.with(new Layout(size, byteOffset, length, bytes, ...rows));
  if (layout.slice(0, (length - 1) * every + 1).inOneRow) return spaced(layout.step * every);
  if (every % width === 0) return spaced((rowStride * every) / width);
  if (width % every === 0) {
    return spaced(layout.step * every, width / every, rowStride, Math.floor(column / every));
  }
  return irregular(region, `A step of ${every}`, 'Use a divisor or a multiple of the width');
}

/** @internal */
export function inRows(region: Region, pitch: Pitch): Region {
  checkOptions(pitch);
  const { label } = region;
  const layout = region.layout.simplified();
  const width = checkInteger('width', pitch.width, 0, undefined, label);
  const height = checkInteger('height', pitch.height, 0, undefined, label);
  const rowStride = checkInteger('rowStride', pitch.rowStride, width, undefined, label);
  const length = width * height;
  const span = length && (height - 1) * rowStride + width;
  if (span > layout.length) {
    fail(
      'range',
      `${height} rows of ${width} at a rowStride of ${rowStride} span ${span} elements, but ` +
        `${named(label)} has ${layout.length}. All three count elements, not bytes.`,
    );
  }
  if (span === length) return region.slice(0, length);
  const { size, byteOffset, step } = layout;
  const rows = (stride: number): Region =>
    region.with(new Layout(size, byteOffset, length, step, width, stride));
  if (layout.slice(0, span).inOneRow) return rows(rowStride * step);
  if (rowStride % layout.width === 0 && layout.column + width <= layout.width) {
    return rows((rowStride / layout.width) * layout.rowStride);
  }
  return irregular(region, `A rowStride of ${rowStride}`, 'Use a multiple of the width');
}

/** @internal How many of `region`'s steps lead from its first element to `other`'s. */
export function distance(region: Region, other: Region): number {
  const { layout } = region;
  if (region.allocation !== other.allocation || region.type !== other.type) {
    const pair = `${named(region.label)} and ${named(other.label)}`;
    fail('usage', `${pair} differ in allocation or type, so no distance joins them.`);
  }
  const index = layout.indexFrom(other.layout.byteOffset);
  if (layout.addressOf(index) !== other.layout.byteOffset) {
    fail('range', `The other view of ${named(region.label)} starts between this one's elements.`);
  }
  return index;
}

/** @internal */
export function sameElements(a: Region, b: Region): boolean {
  const [left, right] = [a.layout.simplified(), b.layout.simplified()];
  const fields = ['byteOffset', 'length', 'step', 'width', 'rowStride', 'column'] as const;
  return (
    a.buffer === b.buffer && a.type === b.type && fields.every((key) => left[key] === right[key])
  );
}

function irregular({ label }: Region, what: string, remedy: string): never {
  return fail('range', `${what} is no regular layout of ${named(label)}. ${remedy}.`);
}
