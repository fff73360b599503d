import fc from 'fast-check';
import { FreeRanges, Range } from '../../lib/memory/free-ranges.js';
import { classOf, roundUpToClass } from '../../lib/memory/size-classes.js';

const SLAB_BYTES = 1024;
const ALIGNMENTS = [4, 16, 64, 256];

/** Takes blocks from a few slabs as an arena does. Its oracle is the list of the blocks in use. */
class Heap {
  readonly ranges = new FreeRanges<number>();
  readonly slabs = new Set([0, 1, 2]);
  blocks: Range<number>[] = [];

  constructor() {
    for (const slab of this.slabs) this.ranges.free(new Range(slab, null, 0, SLAB_BYTES));
  }

  /** The room in each stretch between two blocks, from its first multiple of `alignment` on. */
  rooms(alignment: number) {
    return [...this.slabs].flatMap((slab) => {
      const blocks = this.blocks.filter((block) => block.slab === slab);
      const starts = [0, ...blocks.map(({ byteOffset, size }) => byteOffset + size)];
      const ends = [...blocks.map(({ byteOffset }) => byteOffset), SLAB_BYTES];
      [starts, ends].forEach((each) => each.sort((a, b) => a - b));
      return starts.map((start, at) => ends[at] - Math.ceil(start / alignment) * alignment);
    });
  }

  take(size: number, alignment: number) {
    const found = this.ranges.find(size, alignment);
    expect(found !== undefined).toBe(Math.max(...this.rooms(alignment)) >= size);
    if (!found) return;
    this.ranges.remove(found);
    const block = this.ranges.cut(found, size, alignment);
    const end = block.byteOffset + size;
    const overlaps = ({ slab, byteOffset, size }: Range<number>) =>
      slab === block.slab && byteOffset < end && block.byteOffset < byteOffset + size;
    expect([block.size, block.byteOffset % alignment, block.slot]).toEqual([size, 0, -1]);
    expect([end <= SLAB_BYTES, this.slabs.has(block.slab)]).toEqual([true, true]);
    expect(this.blocks.some(overlaps)).toBe(false);
    expect([block.before?.size, block.after?.size]).not.toContain(0);
    this.blocks.push(block);
  }

  free(index: number) {
    for (const block of this.blocks.splice(index % this.blocks.length, 1)) this.ranges.free(block);
  }

  removeSlab(slab: number) {
    this.ranges.removeSlab(slab);
    this.slabs.delete(slab);
    this.blocks = this.blocks.filter((block) => block.slab !== slab);
  }

  checkLargest() {
    const largest = (alignment: number) =>
      Math.floor(Math.max(0, ...this.rooms(alignment)) / alignment) * alignment;
    expect(ALIGNMENTS.map((each) => this.ranges.largest(each))).toEqual(ALIGNMENTS.map(largest));
  }
}

test('a request is refused only if no stretch has room, and freed blocks join up again', () => {
  const words = fc.oneof(fc.integer({ min: 1, max: 12 }), fc.integer({ min: 1, max: 128 }));
  const step = fc.record({
    kind: fc.constantFrom('take', 'take', 'take', 'takeTightest', 'free', 'free', 'free'),
    words,
    alignment: fc.constantFrom(...ALIGNMENTS),
    index: fc.nat(99),
  });
  const program = fc.array(step, { maxLength: 80, size: 'max' });
  const property = fc.property(program, fc.nat(160), (steps, removedAt) => {
    const heap = new Heap();
    steps.forEach(({ kind, words, alignment, index }, at) => {
      if (at === removedAt) heap.removeSlab(1);
      if (kind === 'free') heap.free(index);
      else if (kind === 'take') heap.take(4 * words, alignment);
      else heap.take(Math.max(4, ...heap.rooms(alignment)), alignment);
      heap.checkLargest();
    });
    while (heap.blocks.length > 0) heap.free(0);
    for (let count = heap.slabs.size; count >= 0; count--) heap.take(SLAB_BYTES, 4);
    expect(heap.blocks).toHaveLength(heap.slabs.size);
  });
  fc.assert(property, { seed: 1, numRuns: Math.max(100, 100 * Number(process.env.RUNS ?? 1)) });
});

/** Free ranges, each in a slab of its own, that were freed in this order. */
function freed(...stretches: [byteOffset: number, size: number][]) {
  const ranges = new FreeRanges<number>();
  stretches.forEach((stretch, slab) => ranges.free(new Range(slab, null, ...stretch)));
  return ranges;
}

test('a range that is shorter than the request is cut whole', () => {
  const ranges = freed();
  expect(ranges.cut(new Range(0, null, 4, 28), 32, 16)).toMatchObject({ byteOffset: 16, size: 16 });
  expect(ranges.largest(4)).toBe(12);
});

test('a block that was just freed is reused, ahead of a larger range', () => {
  const ranges = freed([0, 4096], [0, 132], [0, 132], [0, 132]);
  expect([4, 64].map((alignment) => ranges.find(132, alignment).slab)).toEqual([3, 3]);
});

test('of the smallest ranges that are sure to fit, the last one freed is taken', () => {
  const ranges = freed([0, 140], [0, 128], [0, 4096], [0, 160], [0, 164]);
  expect(ranges.find(132, 4).slab).toBe(4);
  const misaligned = freed([0, 64], [4, 64], [0, 4096], [4, 96], [4, 112], [4, 124], [0, 128]);
  expect(misaligned.find(64, 64).slab).toBe(5);
});

describe('size classes', () => {
  /** 1 to 7, and then four even steps to each doubling. */
  const CLASSES = [1, 2, 3];
  for (let unit = 1; unit < 2 ** 40; unit *= 2)
    CLASSES.push(4 * unit, 5 * unit, 6 * unit, 7 * unit);
  const sizes = CLASSES.slice(1, -1).flatMap((size) => [size - 1, size, size + 1]);

  test('a size rounds up to the next class', () => {
    const expected = sizes.map((size) => CLASSES.find((each) => each >= size));
    expect(sizes.map(roundUpToClass)).toEqual(expected);
  });

  test('a size has the rank of the last class that it reaches', () => {
    const expected = sizes.map((size) => CLASSES.filter((each) => each <= size).length);
    expect(sizes.map(classOf)).toEqual(expected);
  });
});
