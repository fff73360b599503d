// Says which block of a buffer a raw binding belongs to. A binding inside one block belongs to that
// block. Any other is a _span_: it uses every block that it can reach, and outlives them all.

import { roundUp, WORD } from '../core/alignment.js';
import { RangeMap } from '../core/range-map.js';
import { ScopeQueue } from './scope-queue.js';
import { READ, Tracked, TrackedResource, Use, type Mode, type Tenant } from './tracked.js';

/** A free looks at each span in use, so past this many they are widened to the whole buffer. */
const MAX_SPANS = 16;

/** The open scopes that use every block from `start` up to `end`. */
interface Span {
  readonly start: number;
  readonly end: number;
  readonly users: ScopeQueue;
}

export class TrackedBuffer extends TrackedResource {
  /** The live blocks, while it is cut into any. */
  blocks: Tenant[] | null = null;
  spans: Span[] | null = null;
  /** The blocks by address. It is made for the first binding that has to be looked up. */
  #index: RangeMap<Tenant> | null = null;
  /** Stands for its time as a slab, which is how long a span stays good. */
  #slab: Tracked | null = null;

  /** A block that `isWhole` has the buffer to itself. One that lies inside another takes its place. */
  override addBlock(block: Tenant, isWhole: boolean): void {
    super.addBlock(block, isWhole);
    if (isWhole) return;
    block.indexInBuffer = (this.blocks ??= []).push(block) - 1;
    this.#index?.set(block.byteOffset, endOf(block), block);
  }

  override removeBlock(block: Tenant): void {
    super.removeBlock(block);
    const { blocks } = this;
    if (block.indexInBuffer < 0 || blocks?.[block.indexInBuffer] !== block) return;
    const last = blocks.pop()!;
    if (last !== block) blocks[(last.indexInBuffer = block.indexInBuffer)] = last;
    if (!this.#index) return;
    for (const { start, end, value } of this.#index.within(block.byteOffset, endOf(block))) {
      if (value === block) this.#index.delete(start, end);
    }
  }

  /** Keeps its blocks by address from now on. Blocks that overlap need that, to keep their order. */
  indexBlocks(): RangeMap<Tenant> {
    if (this.#index) return this.#index;
    const index = (this.#index = new RangeMap());
    for (const block of this.blocks ?? []) index.set(block.byteOffset, endOf(block), block);
    return index;
  }

  override get hasBlocks(): boolean {
    return super.hasBlocks || Boolean(this.blocks?.length);
  }

  override endSlab(): void {
    if (this.#slab) this.#slab.isFreed = true;
    this.blocks = this.#index = this.#slab = null;
  }

  /** A use of some bytes of the raw buffer. */
  use(start: number, end: number, mode: Mode, binding = -1): Use {
    if (!this.blocks || this.tenant) return new Use(this.current, start, end, mode, binding);
    const block = this.#blockAround(start, end);
    return block
      ? new Use(block, start, end, mode, binding)
      : this.spanUse(start, end, mode, binding);
  }

  /** As `use`, for a read whose exact range matters only to find its block. */
  read(start: number, end: number): readonly Use[] {
    if (!this.blocks || this.tenant) return this.current.wholeRead;
    return this.#blockAround(start, end)?.wholeRead ?? [this.spanUse(start, end, READ)];
  }

  /** A use of every block in a range. */
  spanUse(start: number, end: number, mode: Mode, binding = -1): Use {
    this.#slab ??= new Tracked(this, this.label, 0, this.end, 0);
    return new Use(this.#slab, start, end, mode, binding, true);
  }

  /** The queue that a scope joins when it uses a span. */
  usersOfSpan(start: number, end: number): ScopeQueue {
    const known = this.spans?.find((span) => span.start === start && span.end === end);
    if (known) return known.users;
    const spans = (this.spans = this.spans?.filter(({ users }) => !users.isEmpty) ?? []);
    const isWhole = start === 0 && end === this.end;
    if (spans.length >= MAX_SPANS && !isWhole) return this.usersOfSpan(0, this.end);
    const users = new ScopeQueue();
    spans.push({ start, end, users });
    return users;
  }

  #blockAround(start: number, end: number): Tracked | undefined {
    const entry = this.indexBlocks().at(start);
    return entry && end <= entry.end ? entry.value.tracked : undefined;
  }
}

/** A binding may take in the padding of a block's last word. */
function endOf({ byteOffset, byteLength }: Tenant): number {
  return byteOffset + roundUp(byteLength, WORD);
}
