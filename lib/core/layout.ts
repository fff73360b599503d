import { fail } from './errors.js';

/**
 * Where the elements of a range lie in a buffer: in rows of `width` elements, or in one endless row
 * when `width` is 0. `length`, `width` and `column` count elements; all else counts bytes.
 *
 * The arithmetic below holds only if the elements are whole, each lies past the one before it, and
 * the first lies inside its row. Anything else would give a wrong address silently, so it is refused.
 */
export class Layout {
  constructor(
    /** The size of one element. */
    readonly size: number,
    /** The address of the first element. */
    readonly byteOffset: number,
    readonly length: number,
    /** From one element to the next in its row. */
    readonly step = size,
    readonly width = 0,
    /** From one row to the next. 0 repeats the first row, which is how a pattern is read. */
    readonly rowStride = 0,
    /** How far into its row the first element is. */
    readonly column = 0,
  ) {
    const rowsFit = width === 0 ? rowStride === 0 && column === 0 : hasSoundRows(this);
    if (!(rowsFit && step >= size && isCount(length) && isCount(byteOffset))) refuse(this, 'make');
  }

  /** The bytes of the elements, without the gaps. */
  get byteLength(): number {
    return this.length * this.size;
  }

  /** The address just past the last element. */
  get end(): number {
    return this.length === 0 ? this.byteOffset : this.addressOf(this.length - 1) + this.size;
  }

  /** The address at which the first element's row starts. */
  get rowStart(): number {
    return this.byteOffset - this.column * this.step;
  }

  get inOneRow(): boolean {
    return this.width === 0 || this.column + this.length <= this.width;
  }

  /** Whether the elements follow each other without a gap. */
  get packed(): boolean {
    return (this.step === this.size && this.inOneRow) || this.length <= 1;
  }

  /** Whether its elements come back to addresses that they have had, as those of a pattern do. */
  private get repeats(): boolean {
    return this.rowStride === 0 && !this.inOneRow;
  }

  addressOf(index: number): number {
    return this.width === 0 ? this.byteOffset + index * this.step : this.addressInRows(index);
  }

  private addressInRows(index: number): number {
    const place = this.column + index;
    const row = Math.floor(place / this.width);
    return this.rowStart + row * this.rowStride + (place - row * this.width) * this.step;
  }

  /** The first index whose address is at least `address`. It may lie outside the range. */
  indexFrom(address: number): number {
    if (this.repeats) refuse(this, 'search');
    if (this.rowStride === 0) return Math.ceil((address - this.byteOffset) / this.step);
    const distance = address - this.rowStart;
    const row = Math.floor(distance / this.rowStride);
    const column = Math.ceil((distance - row * this.rowStride) / this.step);
    return row * this.width + Math.min(column, this.width) - this.column;
  }

  /** How many elements start before `address`, which must lie after the first element. */
  countBefore(address: number): number {
    const end = this.repeats ? this.addressOf(this.width - 1 - this.column) + this.size : this.end;
    return end <= address ? this.length : this.indexFrom(address);
  }

  slice(first: number, length = this.length - first): Layout {
    if (first === 0 && length === this.length) return this;
    const { size, step, width, rowStride } = this;
    const column = width && (this.column + first) % width;
    return new Layout(size, this.addressOf(first), length, step, width, rowStride, column);
  }

  movedTo(byteOffset: number): Layout {
    const { size, length, step, width, rowStride, column } = this;
    return new Layout(size, byteOffset, length, step, width, rowStride, column);
  }

  /** The same bytes as elements of another size, which must divide every gapless run. */
  regrouped(size: number): Layout {
    if (size === this.size) return this;
    if (this.step !== this.size) refuse(this, 'regroup');
    const { byteOffset, length, width, rowStride, column } = this;
    const ratio = this.size / size;
    return new Layout(
      size,
      byteOffset,
      length * ratio,
      size,
      width * ratio,
      rowStride,
      column * ratio,
    );
  }

  /** The same elements, described without rows or gaps where they need none. */
  simplified(): Layout {
    const { size, byteOffset, length, step } = this;
    if (step === size && this.width === 0) return this;
    if (length <= 1) return new Layout(size, byteOffset, length);
    if (this.repeats) return this;
    if (this.width === 1) return new Layout(size, byteOffset, length, this.rowStride);
    return this.width !== 0 && this.inOneRow ? new Layout(size, byteOffset, length, step) : this;
  }

  /** The greatest power of two, up to `max`, at which every gapless run starts and ends. */
  runAlignment(max: number): number {
    const { size, byteOffset, byteLength, step, width, rowStride, column } = this.simplified();
    // Bitwise operators keep the low 32 bits, and only the lowest matter.
    const edges = step === size ? byteLength | (width * size) | (column * size) : size | step;
    const bits = edges | byteOffset | rowStride | max;
    return bits & -bits;
  }
}

function isCount(value: number): boolean {
  return value >= 0 && Number.isInteger(value);
}

function hasSoundRows({ size, step, width, rowStride, column }: Layout): boolean {
  const areApart = rowStride === 0 || rowStride >= (width - 1) * step + size;
  return areApart && isCount(width) && isCount(column) && column < width;
}

function refuse(layout: Layout, verb: string): never {
  fail('range', `gpu-ptr cannot ${verb} the layout ${JSON.stringify(layout)}. Report this fault.`);
}

/** Whether two layouts of one length and element size share some elements, but not all. */
export function overlapInPart(a: Layout, b: Layout): boolean {
  const [early, late] = a.byteOffset <= b.byteOffset ? [a, b] : [b, a];
  if (late.byteOffset >= early.end) return false;
  // Both patterns repeat after a common multiple of their strides, so one such stretch tells all.
  const period = leastCommonMultiple(a.rowStride || a.step, b.rowStride || b.step);
  const count = late.countBefore(late.byteOffset + period + 1);
  let [shared, identical] = [false, true];
  for (let index = 0; index < count; index++) {
    const address = late.addressOf(index);
    identical &&= early.addressOf(index) === address;
    shared ||= address < early.end && early.addressOf(early.indexFrom(address)) === address;
  }
  return shared && !identical;
}

function leastCommonMultiple(a: number, b: number): number {
  let [divisor, rest] = [a, b];
  while (rest > 0) [divisor, rest] = [rest, divisor % rest];
  return (a / divisor) * b;
}
