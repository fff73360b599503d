import { ArenaResource, Batch, DeviceResource, LimitResource, PoolResource } from 'gpu-ptr';
import { makeShared, makeUnique, recordInto, SharedDevicePtr, synchronize } from 'gpu-ptr';
import { UniqueDevicePtr, type ExecutionPolicy } from 'gpu-ptr';
import { ALL_TYPES, assertSameBytes } from './bytes.js';
import type { Dice } from './dice.js';
import { OPERATIONS } from './model-operations.js';
import { ModelView } from './model-view.js';

interface Slot {
  owner: any;
  /** The oracle, which owners of the same memory share. */
  bytes: Uint8Array;
}

const MAX_SLOTS = 12;

export const STEPS = [
  ...Object.keys(OPERATIONS),
  ...['copy', 'allocate', 'allocate', 'move', 'clone', 'assign', 'dispose'],
  ...['encode', 'read', 'changePolicy'],
];

/** Runs steps of a random program over every policy and resource, beside a model on the host. */
export class Machine {
  readonly slots: Slot[] = [];
  readonly resources;
  /** Buffers whose deleter has yet to run, less those whose deleter ran twice. */
  deletersDue = 0;
  operations = 0;
  #policy: ExecutionPolicy | undefined;
  #encoder: GPUCommandEncoder | undefined;
  #reads: Promise<unknown>[] = [];
  #wrong: unknown;

  constructor(
    readonly device: GPUDevice,
    readonly maxBytes = 3000,
  ) {
    const slabBytes = 4 * maxBytes;
    const pool = new PoolResource(device, { maxCachedBytes: 8 * maxBytes });
    const arena = new ArenaResource(device, { slabBytes });
    this.resources = [
      new LimitResource(pool, { maxBytes: 2 ** 30 }),
      new ArenaResource(pool, { slabBytes }),
      new PoolResource(arena),
      new DeviceResource(device),
      arena,
      pool,
    ];
  }

  get recordingInto() {
    return this.#encoder !== undefined;
  }

  step(name: string, dice: Dice) {
    this.operations++;
    if (this.slots.length === 0) this.allocate(dice);
    else if (name in OPERATIONS) {
      // Few operands make neighbours on the same buffers, which a batch merges.
      const operands = [dice.pick(this.slots), dice.pick(this.slots)];
      for (let turn = dice.size(3); turn >= 0; turn--) {
        if (turn > 0) this.operations++;
        let next = 0;
        const view = (Type) => this.#view(operands[next++ % 2], Type, dice);
        OPERATIONS[name](view, dice, this.#pickPolicy(dice));
      }
    } else this[name](dice);
  }

  allocate(dice: Dice, source: any = dice.pick([this.device, this.device, ...this.resources])) {
    if (this.slots.length >= MAX_SLOTS) this.dispose(dice);
    const make: any = dice.pick([makeUnique, makeShared]);
    const length = this.maxBytes - dice.size(this.maxBytes);
    const options: any = { policy: this.#pickPolicy(dice) };
    if (source === this.device) options.deleter = this.#deleter();
    const zeroed = dice.oneIn(2);
    const bytes = zeroed ? new Uint8Array(length) : dice.bytes(length);
    const owner = zeroed ? make(source, Uint8Array, length, options) : make(source, bytes, options);
    this.slots.push({ owner, bytes });
  }

  move(dice: Dice) {
    const slot = dice.pick(this.slots);
    const sharing = slot.owner instanceof UniqueDevicePtr && dice.oneIn(2);
    slot.owner = sharing ? slot.owner.share() : slot.owner.move();
  }

  clone(dice: Dice) {
    const { owner, bytes } = dice.pick(this.slots);
    if (!(owner instanceof SharedDevicePtr) || this.slots.length >= MAX_SLOTS) return;
    this.slots.push({ owner: dice.oneIn(2) ? owner.clone() : owner.weak().lock(), bytes });
  }

  assign(dice: Dice) {
    const [a, b] = [dice.pick(this.slots), dice.pick(this.slots)];
    if (a === b || a.owner.constructor !== b.owner.constructor) return;
    const swapping = dice.oneIn(2);
    a.owner[swapping ? 'swap' : 'assign'](b.owner);
    [a.bytes, b.bytes] = [b.bytes, a.bytes];
    if (!swapping) this.slots.splice(this.slots.indexOf(b), 1);
  }

  dispose(dice: Dice) {
    this.slots.splice(dice.below(this.slots.length), 1)[0].owner.dispose();
  }

  /** A command of the user's own, in the order of the policy. */
  encode(dice: Dice) {
    const { owner, bytes } = dice.pick(this.slots);
    const size = 4 * dice.size(Math.floor(bytes.length / 4));
    const clear = (encoder) => encoder.clearBuffer(owner.buffer, owner.offset, size);
    if (this.#policy instanceof Batch) this.#policy.encode(clear);
    else if (this.#encoder) clear(this.#encoder);
    else {
      const encoder = this.device.createCommandEncoder();
      clear(encoder);
      this.device.queue.submit([encoder.finish()]);
    }
    bytes.fill(0, 0, size);
  }

  read(dice: Dice) {
    if (!this.#encoder) this.#check(this.#view(dice.pick(this.slots), dice.pick(ALL_TYPES), dice));
  }

  changePolicy(dice: Dice) {
    this.#endPolicy();
    const kind = dice.below(5);
    if (kind === 1) this.#encoder = this.device.createCommandEncoder();
    if (kind === 1) this.#policy = recordInto(this.device, this.#encoder);
    if (kind > 1) this.#policy = new Batch(this.device);
  }

  /** Reads everything, and rejects if a byte of any read so far was wrong. */
  async verify() {
    this.#endPolicy();
    for (const { owner, bytes } of this.slots) {
      this.#check(new ModelView(owner, bytes, [...bytes.keys()]));
    }
    await Promise.all(this.#reads.splice(0));
    await synchronize(this.device);
    if (this.#wrong) throw this.#wrong;
  }

  [Symbol.dispose]() {
    this.#endPolicy();
    for (const { owner } of this.slots.splice(0)) owner.dispose();
    for (const resource of this.resources) resource.dispose();
  }

  #view({ owner, bytes }: Slot, Type, dice: Dice) {
    return ModelView.random(owner, bytes, Type, dice);
  }

  #check(view: ModelView) {
    const expected = view.get();
    const read = view.pointer.read().then((actual: any) => assertSameBytes(actual, expected));
    this.#reads.push(read.catch((error) => (this.#wrong ??= error)));
  }

  /** A call without a policy keeps its place among a batch's, but not among an encoder's. */
  #pickPolicy(dice: Dice) {
    return this.#encoder || !dice.oneIn(8) ? this.#policy : undefined;
  }

  #endPolicy() {
    if (this.#encoder) this.device.queue.submit([this.#encoder.finish()]);
    this.#policy?.dispose();
    this.#policy = this.#encoder = undefined;
  }

  #deleter() {
    let ran = false;
    this.deletersDue++;
    return (buffer: GPUBuffer) => {
      if (ran) this.#wrong ??= new Error('A deleter ran twice');
      ran = true;
      this.deletersDue--;
      buffer.destroy();
    };
  }
}
