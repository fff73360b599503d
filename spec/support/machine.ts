import { ArenaResource, DeviceResource, LimitResource, PoolResource } from 'gpu-ptr';
import { makeShared, makeUnique, SharedDevicePtr, synchronize, UniqueDevicePtr } from 'gpu-ptr';
import { ALL_TYPES, assertSameBytes } from './bytes.js';
import type { Dice } from './dice.js';
import { BURSTS, type Context } from './model-bursts.js';
import { Lanes, type Lane, type PolicyName } from './model-lanes.js';
import { OPERATIONS } from './model-operations.js';
import { USERS_WORK, writeBuffer } from './model-users-work.js';
import { ModelView } from './model-view.js';

interface Slot {
  owner: any;
  /** The oracle, which owners of the same memory share. */
  bytes: Uint8Array;
}

export interface MachineOptions {
  readonly maxBytes?: number;
  readonly maxSlots?: number;
  /** What `changePolicy` picks from. */
  readonly policies?: readonly PolicyName[];
  /** It gets a line for each step, and for each allocation and view. */
  readonly log?: string[];
}

const MIXED_POLICIES: PolicyName[] = ['none', 'recordInto', 'batch', 'batch', 'batch'];

/** Steps for every layout and every kind of ownership. */
export const STEPS = [
  ...Object.keys(OPERATIONS),
  ...['copy', 'allocate', 'allocate', 'move', 'clone', 'assign', 'dispose'],
  ...['encode', 'read', 'changePolicy'],
];

/** Steps that give the scheduler many short operations, between the user's own kernels. */
export const FRAME_STEPS = [
  ...['scatter', 'scatter', 'chain', 'temporaries', 'temporaries'],
  ...['dispatch', 'dispatch', 'pass', 'read', 'read', 'pause'],
];

/** Steps that do nothing unless the device is attached. */
export const ATTACHED_STEPS = [
  ...['writeBuffer', 'writeBuffer', 'writeBuffer'],
  ...['openEncoder', 'openEncoder', 'openEncoder', 'submitEncoders'],
];

/** Runs steps of a random program over every policy and resource, beside a model on the host. */
export class Machine {
  readonly slots: Slot[] = [];
  readonly resources;
  readonly arena: ArenaResource;
  /** Buffers whose deleter has yet to run, less those whose deleter ran twice. */
  deletersDue = 0;
  operations = 0;
  readonly lanes: Lanes;
  readonly maxBytes: number;
  readonly maxSlots: number;
  readonly #policies: readonly PolicyName[];
  readonly #log: string[] | undefined;
  #reads: Promise<unknown>[] = [];
  #wrong: unknown;

  constructor(
    readonly device: GPUDevice,
    { maxBytes = 3000, maxSlots = 12, policies = MIXED_POLICIES, log }: MachineOptions = {},
  ) {
    this.lanes = new Lanes(device);
    this.maxBytes = maxBytes;
    this.maxSlots = maxSlots;
    this.#policies = policies;
    this.#log = log;
    const slabBytes = 4 * maxBytes;
    const pool = new PoolResource(device, { maxCachedBytes: 8 * maxBytes });
    const arena = (this.arena = new ArenaResource(device, { slabBytes: maxSlots * maxBytes }));
    this.resources = [
      new LimitResource(pool, { maxBytes: 2 ** 30 }),
      new ArenaResource(pool, { slabBytes }),
      new PoolResource(arena),
      new DeviceResource(device),
      arena,
      pool,
    ];
  }

  /** Gives a promise if the program waits at this step. Awaiting any other would end its task. */
  step(name: string, dice: Dice): Promise<unknown> | void {
    this.operations++;
    this.#log?.push(name);
    this.lanes.tick(dice);
    if (this.slots.length === 0) return this.allocate(dice);
    if (name in this) return this[name](dice);
    const lane = this.lanes.pick(dice, name === 'encode' || name === 'pass');
    const context = this.#context(lane, dice);
    if (!context) return;
    if (name in BURSTS) this.operations += BURSTS[name](context, dice) - 1;
    else if (name in USERS_WORK) USERS_WORK[name](context, dice);
    else this.#operate(name, context, dice);
  }

  allocate(dice: Dice, source: any = dice.pick([this.device, this.device, ...this.resources])) {
    if (this.slots.length >= this.maxSlots) this.dispose(dice);
    const make: any = dice.pick([makeUnique, makeShared]);
    const aimed = dice.oneIn(2) ? dice.nearEdge(this.maxBytes) : undefined;
    const length = aimed ?? this.maxBytes - dice.size(this.maxBytes);
    const lane = this.lanes.pick(dice);
    const options: any = { policy: lane.policy };
    if (source === this.device) options.deleter = this.#deleter();
    const zeroed = dice.oneIn(2);
    const bytes = zeroed ? new Uint8Array(length) : dice.bytes(length);
    const owner = zeroed ? make(source, Uint8Array, length, options) : make(source, bytes, options);
    this.#log?.push(
      `  makes ${length} ${zeroed ? 'zeros' : 'bytes'} from a ${source.constructor.name}`,
    );
    this.lanes.noteBirth(lane, bytes);
    this.slots.push({ owner, bytes });
  }

  move(dice: Dice) {
    const slot = dice.pick(this.slots);
    const sharing = slot.owner instanceof UniqueDevicePtr && dice.oneIn(2);
    slot.owner = sharing ? slot.owner.share() : slot.owner.move();
  }

  clone(dice: Dice) {
    const { owner, bytes } = dice.pick(this.slots);
    if (!(owner instanceof SharedDevicePtr) || this.slots.length >= this.maxSlots) return;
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

  read(dice: Dice) {
    for (let turn = dice.size(3); turn >= 0; turn--) {
      const { owner, bytes } = dice.pick(this.slots);
      if (!this.lanes.canRead(bytes)) continue;
      this.#check(this.#view(owner, bytes, dice.pick(ALL_TYPES), dice));
    }
  }

  changePolicy(dice: Dice) {
    this.lanes.setPolicy(dice.pick(this.#policies));
  }

  toggleAttach() {
    this.lanes.setAttached(!this.lanes.attached);
  }

  writeBuffer(dice: Dice) {
    const context = this.lanes.attached && this.#context(this.lanes.direct, dice);
    if (context) writeBuffer(context, dice);
  }

  openEncoder() {
    this.lanes.openEncoder();
  }

  submitEncoders(dice: Dice) {
    this.lanes.submitEncoders(dice);
  }

  pause(dice: Dice) {
    return dice.pick<() => Promise<unknown>>([
      () => Promise.resolve(),
      () => new Promise((resolve) => setTimeout(resolve)),
      () => this.device.queue.onSubmittedWorkDone(),
    ])();
  }

  /** Reads everything, and rejects if a byte of any read so far was wrong. */
  async verify() {
    this.lanes.settle();
    for (const { owner, bytes } of this.slots) {
      this.#check(new ModelView(owner, bytes));
    }
    await Promise.all(this.#reads.splice(0));
    await synchronize(this.device);
    if (this.#wrong) throw this.#wrong;
  }

  [Symbol.dispose]() {
    this.lanes.settle();
    for (const { owner } of this.slots.splice(0)) owner.dispose();
    for (const resource of this.resources) resource.dispose();
    this.lanes.setAttached(false);
  }

  #context(lane: Lane, dice: Dice): Context | undefined {
    const { device, lanes, resources } = this;
    const usable = this.slots.filter(({ bytes }) => lanes.canUse(lane, bytes));
    if (usable.length === 0) return undefined;
    const pick = () => {
      const { owner, bytes } = dice.pick(usable);
      lanes.noteUse(lane, bytes);
      return { pointer: owner, bytes };
    };
    return { device, lane, sources: [device, ...resources], pick };
  }

  #operate(name: string, { lane, pick }: Context, dice: Dice) {
    // Few operands make neighbours on the same buffers, which a batch merges.
    const operands = [pick(), pick()];
    for (let turn = dice.size(3); turn >= 0; turn--) {
      if (turn > 0) this.operations++;
      let next = 0;
      const view = (Type) => {
        const { pointer, bytes } = operands[next++ % 2];
        return this.#view(pointer, bytes, Type, dice);
      };
      lane.apply(OPERATIONS[name](view, dice, lane.policy));
    }
  }

  #view(pointer, bytes: Uint8Array, Type, dice: Dice) {
    const view = ModelView.random(pointer, bytes, Type, dice);
    this.#log?.push(`  ${view}`);
    return view;
  }

  #check(view: ModelView) {
    const expected = view.get();
    const read = view.pointer.read().then((actual: any) => assertSameBytes(actual, expected));
    this.#reads.push(read.catch((error) => (this.#wrong ??= error)));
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
