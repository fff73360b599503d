import { attach, Batch, recordInto, type ExecutionPolicy } from 'gpu-ptr';
import type { Dice } from './dice.js';
import { submit } from './shaders.js';

/** What an operation does to the oracle. It runs when the operation takes its place on the queue. */
export type Effect = () => void;

/** A way for work to reach the queue. */
export interface Lane {
  readonly policy: ExecutionPolicy | undefined;
  /** Adds the user's own commands. */
  encode(callback: (encoder: GPUCommandEncoder) => void): void;
  apply(effect: Effect): void;
}

/** Work that takes effect in the order it was called: in a batch, or with no policy. */
class InOrder implements Lane {
  constructor(
    readonly device: GPUDevice,
    readonly policy: Batch | undefined,
  ) {}

  encode(callback: (encoder: GPUCommandEncoder) => void) {
    if (this.policy) this.policy.encode(callback);
    else submit(this.device, callback);
  }

  apply(effect: Effect) {
    effect();
  }
}

/** A user's encoder. Its work takes effect when it is submitted. */
class Recording implements Lane {
  readonly encoder: GPUCommandEncoder;
  readonly effects: Effect[] = [];
  /** The oracles of the memory that it initializes. Other lanes would find garbage there. */
  readonly born = new Set<Uint8Array>();
  /** The oracles of the memory that its open scope may have work on, which cannot be read. */
  readonly touched = new Set<Uint8Array>();
  age = 0;
  #scope: ExecutionPolicy | undefined;

  constructor(readonly device: GPUDevice) {
    this.encoder = device.createCommandEncoder();
  }

  get policy() {
    return this.openScope();
  }

  openScope() {
    return (this.#scope ??= recordInto(this.device, this.encoder));
  }

  endScope() {
    this.#scope?.dispose();
    this.#scope = undefined;
    this.touched.clear();
  }

  encode(callback: (encoder: GPUCommandEncoder) => void) {
    callback(this.encoder);
  }

  apply(effect: Effect) {
    this.effects.push(effect);
  }
}

export type PolicyName = 'none' | 'batch' | 'recordInto';

const MAX_RECORDINGS = 4;
/** An encoder is submitted at this many steps, well before 60 submits could make it abandoned. */
const MAX_AGE = 20;

/** The lanes that a program has open: that of its policy and, under `attach`, late encoders. */
export class Lanes {
  /** Calls without a policy. */
  readonly direct: Lane;
  #current: Lane;
  #policyName: PolicyName = 'none';
  #recordings: Recording[] = [];
  #attachment: Disposable | undefined;

  constructor(readonly device: GPUDevice) {
    this.#current = this.direct = new InOrder(device, undefined);
  }

  get attached() {
    return this.#attachment !== undefined;
  }

  get recording() {
    return this.#recordings.length > 0;
  }

  /** Mostly the policy's lane. Without `attach`, a user's submit would overtake a batch. */
  pick(dice: Dice, forUsersCommands = false): Lane {
    if (this.attached && this.recording && dice.oneIn(3)) return dice.pick(this.#recordings);
    const mayLeave = this.attached || !forUsersCommands;
    return mayLeave && dice.oneIn(8) ? this.direct : this.#current;
  }

  noteBirth(lane: Lane, bytes: Uint8Array) {
    if (lane instanceof Recording) lane.born.add(bytes);
  }

  noteUse(lane: Lane, bytes: Uint8Array) {
    if (lane instanceof Recording) lane.touched.add(bytes);
  }

  canUse(lane: Lane, bytes: Uint8Array) {
    return this.#recordings.every((each) => each === lane || !each.born.has(bytes));
  }

  canRead(bytes: Uint8Array) {
    return this.#recordings.every(({ born, touched }) => !born.has(bytes) && !touched.has(bytes));
  }

  setPolicy(name: PolicyName) {
    const ending = this.#current;
    if (ending instanceof Recording) this.#submit([ending]);
    else ending.policy?.dispose();
    this.#current = this.direct;
    this.#policyName = name;
    if (name === 'batch') this.#current = new InOrder(this.device, new Batch(this.device));
    if (name !== 'recordInto') return;
    const recording = this.#open();
    // Without `attach`, only the scope holds the frees.
    recording.openScope();
    this.#current = recording;
  }

  /** An encoder is seen only if it is made and submitted within one attachment. */
  setAttached(attached: boolean) {
    if (attached === this.attached) return;
    this.#submit(this.#recordings);
    this.#attachment?.[Symbol.dispose]();
    this.#attachment = attached ? attach(this.device) : undefined;
  }

  openEncoder() {
    if (this.attached && this.#recordings.length < MAX_RECORDINGS) this.#open();
  }

  /** Submits some of the encoders in one call, in any order. */
  submitEncoders(dice: Dice) {
    if (!this.attached) return;
    const chosen = this.#recordings.filter(() => dice.oneIn(2));
    this.#submit(dice.oneIn(2) ? chosen : chosen.reverse());
  }

  /** Counts a step of the program. */
  tick(dice: Dice) {
    if (!this.attached) return;
    // An open scope holds frees too, which would hide an encoder that failed to.
    for (const recording of this.#recordings) if (dice.oneIn(2)) recording.endScope();
    this.#submit(this.#recordings.filter((each) => ++each.age > MAX_AGE));
    // The policy gets a new encoder if its last one was submitted.
    if (this.#current === this.direct) this.setPolicy(this.#policyName);
  }

  /** Ends the policy, and submits every encoder. */
  settle() {
    this.setPolicy('none');
    this.#submit(this.#recordings);
  }

  #open() {
    const recording = new Recording(this.device);
    this.#recordings.push(recording);
    return recording;
  }

  #submit(recordings: Recording[]) {
    if (recordings.length === 0) return;
    this.#recordings = this.#recordings.filter((each) => !recordings.includes(each));
    if (recordings.some((each) => each === this.#current)) this.#current = this.direct;
    this.device.queue.submit(recordings.map(({ encoder }) => encoder.finish()));
    for (const recording of recordings) {
      recording.endScope();
      for (const effect of recording.effects) effect();
    }
  }
}
