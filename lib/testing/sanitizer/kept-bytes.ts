// Keeps the bytes of a queue write, so that a later write can be compared with them.

import type { Contents } from '../usage/events.js';

const PAGE_BYTES = 64 << 10;
/** Past this much between two submits, a write keeps only a digest. A model's weights need no copy. */
const MAX_KEPT_BYTES = 64 << 20;

/** What a write put at the addresses from `start` up to `end`. */
export interface Written {
  readonly start: number;
  readonly end: number;
  /** The byte at `start + n` is `page[at + (phase + n) % period]`. Without a page, there is a digest. */
  readonly page: Uint8Array | null;
  readonly at: number;
  readonly period: number;
  readonly phase: number;
  readonly digest: number;
}

export class ByteStore {
  #page = new Uint8Array(0);
  #used = 0;
  #keptBytes = 0;
  readonly #images = new WeakMap<object, number>();
  #imageCount = 0;

  keep(start: number, end: number, contents: Contents): Written {
    if ('image' in contents) return digested(start, end, this.#numberOf(contents.image));
    const { bytes, first } = contents;
    const repeats = first + end - start > bytes.length;
    const isAll = repeats || (first === 0 && end - start === bytes.length);
    const part = isAll ? bytes : bytes.subarray(first, first + end - start);
    const period = part.length;
    if (!repeats && this.#keptBytes + period > MAX_KEPT_BYTES)
      return digested(start, end, digestOf(part));
    if (this.#used + period > this.#page.length) {
      this.#page = new Uint8Array(Math.max(period, PAGE_BYTES));
      this.#used = 0;
    }
    const [page, at] = [this.#page, this.#used];
    page.set(part, at);
    this.#used += period;
    this.#keptBytes += period;
    return { start, end, page, at, period, phase: repeats ? first : 0, digest: 0 };
  }

  /** The writes that are still needed hold their own pages. */
  submitted(): void {
    this.#keptBytes = 0;
    if (this.#page.length > PAGE_BYTES) this.#page = new Uint8Array(0);
  }

  #numberOf(image: object): number {
    if (!this.#images.has(image)) this.#images.set(image, ++this.#imageCount);
    return this.#images.get(image)!;
  }
}

function digested(start: number, end: number, digest: number): Written {
  return { start, end, page: null, at: 0, period: 0, phase: 0, digest };
}

function digestOf(bytes: Uint8Array): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let [digest, at] = [0, 0];
  const mix = (value: number): void => {
    digest = Math.imul(digest ^ value, 0x9e3779b1);
    digest ^= digest >>> 15;
  };
  for (; at + 4 <= bytes.length; at += 4) mix(words.getInt32(at));
  for (; at < bytes.length; at++) mix(bytes[at]!);
  return digest;
}

/** Whether two writes may differ at these addresses, which both have. A digest speaks only for a whole write. */
export function differ(a: Written, b: Written, start: number, end: number): boolean {
  if (!a.page || !b.page)
    return a.start !== b.start || a.end !== b.end || wholeDigest(a) !== wholeDigest(b);
  // Two patterns that agree for this long agree for ever.
  const last = Math.min(end, start + a.period + b.period);
  for (let address = start; address < last; address++) {
    if (byteAt(a, address) !== byteAt(b, address)) return true;
  }
  return false;
}

export function isZero({ page, at, period }: Written): boolean {
  return page?.subarray(at, at + period).every((byte) => byte === 0) ?? false;
}

function wholeDigest({ page, at, period, digest }: Written): number {
  return page ? digestOf(page.subarray(at, at + period)) : digest;
}

function byteAt({ page, at, period, phase, start }: Written, address: number): number {
  return page![at + ((phase + address - start) % period)]!;
}
