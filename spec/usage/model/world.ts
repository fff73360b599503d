// The host's model of some memory, and of the unsubmitted work that uses it.

import assert from 'node:assert/strict';
import { ArenaResource, attach, Batch, PoolResource, type DevicePtr } from 'gpu-ptr';
import { step, type Kernels } from './kernels.js';

/** `value` is what a word would hold if no work had been lost, or null if the design allows any. */
export interface Word {
  readonly value: number | null;
  /** Set if the word may depend on lost work, so that a read may reject. */
  readonly loss: { isReported: boolean } | null;
}

export const known = (value: number): Word => ({ value, loss: null });

/** One allocation, or one block of a vector. Work touches its first two words. */
export class Cell {
  readonly users = new Set<Work>();
  readonly writers = new Set<Work>();
  readonly buffer: GPUBuffer;
  readonly offset: number;
  isFreed = false;
  /** For a buffer of its own, whether that was destroyed. */
  isDestroyed = false;
  /** The encoder that has its first contents. */
  setUpBy: Encoder | null = null;

  constructor(
    readonly owner: DevicePtr<Uint32Array> & Disposable,
    readonly source: unknown,
    public words: Word[],
  ) {
    ({ buffer: this.buffer, offset: this.offset } = owner);
  }

  get pointer() {
    return this.owner.subarray(0, 2);
  }

  get binding() {
    return { buffer: this.buffer, offset: this.offset, size: 8 };
  }

  suspect(loss: Word['loss']) {
    this.write(this.words.slice(0, 2).map((word) => ({ ...word, loss: word.loss ?? loss })));
  }

  write(words: Word[]) {
    this.words = [...words, ...this.words.slice(words.length)];
  }
}

/** An encoder or a bundle. */
export class Work {
  isOpen = true;
  /** The buffers in which it can reach every block from some offset on. */
  readonly spans: { buffer: GPUBuffer; offset: number }[] = [];

  use(read: Cell | null, written: Cell | null) {
    read?.users.add(this);
    written?.users.add(this);
    written?.writers.add(this);
  }
}

export class Encoder extends Work {
  readonly effects: (() => void)[] = [];

  constructor(readonly raw: GPUCommandEncoder) {
    super();
  }
}

export interface Group {
  readonly raw: GPUBindGroup;
  readonly input: Cell;
  readonly output: Cell;
  readonly isDynamic: boolean;
}

export class World {
  readonly pool: PoolResource;
  /** A buffer cannot be both read and written in one dispatch, so that takes two arenas. */
  readonly arenas: ArenaResource[];
  readonly vectors: PoolResource;
  cells: Cell[] = [];
  encoders: Encoder[] = [];
  readonly groups: Group[] = [];
  readonly bundles: { raw: GPURenderBundle; work: Work; group: Group }[] = [];
  readonly losses: Word['loss'][] = [];
  readonly reads: Promise<void>[] = [];
  attachment: Disposable | null = null;
  batch: Batch | undefined;
  attachmentLoss: Word['loss'] = null;
  lastValue = 0;

  constructor(
    readonly device: GPUDevice,
    readonly kernels: Kernels,
  ) {
    [this.pool, this.vectors] = [new PoolResource(device), new PoolResource(device)];
    this.arenas = [0, 1].map(() => new ArenaResource(device, { slabBytes: 1 << 16 }));
    // A group with a dynamic offset would go stale with its slab.
    for (const arena of this.arenas) arena.reserve(1 << 16);
  }

  get live() {
    return this.cells.filter(({ isFreed }) => !isFreed);
  }

  newWords(count = 2) {
    return Array.from({ length: count }, () => known(++this.lastValue));
  }

  setAttached(isAttached: boolean) {
    this.attachment?.[Symbol.dispose]();
    this.attachment = isAttached ? attach(this.device) : null;
  }

  flush() {
    new Batch(this.device).dispose();
  }

  /** The effect of the kernel. Its layout is known to say that the input is only read. */
  runKernel(input: Cell, output: Cell) {
    const bound = [input, output].flatMap(({ words }) => words.slice(0, 2));
    const loss =
      bound.find((word) => word.loss && !word.loss.isReported)?.loss ??
      bound.find((word) => word.loss)?.loss ??
      null;
    // Once a failure has been reported, a shader counts as writing what it binds.
    const words = bound
      .slice(0, 2)
      .map((word) => ({ value: word.loss?.isReported ? null : word.value, loss }));
    output.write(words.map(({ value }) => ({ value: value === null ? null : step(value), loss })));
    input.write(words.map(({ value }, at) => ({ value, loss: bound[at].loss })));
  }

  /** All draws share one attachment, which passes a failure on as any binding does. */
  draw({ input, output }: Group) {
    this.runKernel(input, output);
    this.attachmentLoss ??= output.words[0].loss;
    output.suspect(this.attachmentLoss);
  }

  free(cell: Cell) {
    cell.isFreed = true;
    for (const work of this.encoders) {
      const reaches = ({ buffer, offset }) => buffer === cell.buffer && offset <= cell.offset;
      if (work.spans.some(reaches)) cell.users.add(work);
    }
  }

  submit(encoders: Encoder[]) {
    this.device.queue.submit(encoders.map(({ raw }) => raw.finish()));
    this.encoders = this.encoders.filter((each) => !encoders.includes(each));
    for (const encoder of encoders) {
      encoder.isOpen = false;
      for (const effect of encoder.effects) effect();
    }
  }

  read({ owner, words }: Cell) {
    const onResult = (values: Uint32Array) =>
      assert.deepEqual(
        [...values],
        words.map(({ value }, at) => value ?? values[at]),
      );
    const onError = (error) => {
      assert(
        words.some(({ loss }) => loss),
        `A read rejected for no reason: ${error}`,
      );
      assert(['gpu-error', 'out-of-memory'].includes(error.code), error);
      for (const loss of this.losses) loss.isReported = true;
    };
    const read = owner.read().then(onResult, onError);
    read.catch(() => {});
    this.reads.push(read);
  }

  /** Freed memory is held exactly while unsubmitted work uses it. */
  checkHolds(isFlushed: boolean) {
    const isHeld = ({ isFreed, users }: Cell) => isFreed && [...users].some(({ isOpen }) => isOpen);
    for (const resource of [this.pool, ...this.arenas]) {
      const held = this.cells.filter((cell) => cell.source === resource && isHeld(cell));
      assert.equal(resource.stats.heldBytes, 8 * held.length, 'the bytes that are held');
    }
    for (const cell of this.cells.filter(({ source }) => source === this.device)) {
      if (!cell.isFreed || isHeld(cell))
        assert(!cell.isDestroyed, 'A buffer was destroyed too early.');
      else if (isFlushed) assert(cell.isDestroyed, 'A buffer is held without need.');
    }
  }

  /** Submits all that is open, which includes each bundle that has yet to be executed. */
  submitAll() {
    const last = new Encoder(this.device.createCommandEncoder());
    this.submit(this.encoders);
    for (const { raw, work, group } of this.bundles.filter(({ work }) => work.isOpen)) {
      this.kernels.execute(last.raw, raw);
      last.effects.push(() => this.draw(group));
      work.isOpen = false;
    }
    this.submit([last]);
  }

  [Symbol.dispose]() {
    this.submitAll();
    this.batch?.dispose();
    this.setAttached(false);
    for (const { owner } of this.live) owner[Symbol.dispose]();
    for (const resource of [this.pool, this.vectors, ...this.arenas]) resource.dispose();
  }
}
