// The memory of one case of the sweep, beside its oracles. Plain WebGPU writes all of it before the
// operation and reads all of it afterwards, with the guard bytes on both sides of each range.

import { BufferUsage, makeUnique, texels, UniqueDevicePtr, UniqueHandle } from 'gpu-ptr';
import { assertSameBytes, repeated } from '../../support/bytes.js';
import { Dice } from '../../support/dice.js';
import { wrap } from '../../support/wrappers.js';
import { readBuffer, readTexture } from './raw.js';

/** More than any kernel stores at once, and a multiple of that. */
export const GUARD = 48;
/** Its length is a prime, so bytes that are off by any power of two show. */
const NOISE = new Dice(1).bytes(100_003);
/** Sources hold odd bytes and destinations even ones, so a byte that is not written always shows. */
const NOISES = {
  source: NOISE.map((byte) => byte | 1),
  destination: NOISE.map((byte) => byte & ~1),
};

type Role = keyof typeof NOISES;

export interface Case {
  readonly length: number;
  /** Where the range of each side starts in its buffer. */
  readonly source: number;
  readonly destination: number;
  /** Without a guard after a range, its buffer ends with its last word. */
  readonly guardsEnd: boolean;
}

/** Each noise starts at another place, so that no two ranges hold the same bytes. */
let skipped = 0;

export function noise(role: Role, byteLength: number) {
  skipped = (skipped + 1009) % NOISE.length;
  return repeated(NOISES[role], skipped + byteLength).slice(skipped);
}

export class Scene {
  readonly #owners: Disposable[] = [];
  readonly #checks: (() => Promise<void>)[] = [];

  constructor(
    readonly device: GPUDevice,
    readonly where: Case,
  ) {}

  own<T extends Disposable>(owner: T) {
    this.#owners.push(owner);
    return owner;
  }

  /** A range of bytes in a buffer of its own. Its oracle is `bytes`, which the operation updates. */
  range(
    role: Role,
    { length = this.where.length, start = this.where[role], bindable = true } = {},
  ) {
    const size = 4 * Math.ceil((start + length + (this.where.guardsEnd ? GUARD : 0)) / 4);
    const [owner, buffer] = bindable ? this.#allocate(size) : this.#adopt(size);
    const first = Math.max(4 * Math.floor(start / 4) - GUARD, 0);
    const all = noise(role, size - first);
    this.device.queue.writeBuffer(buffer, first, all);
    this.expect(
      all,
      () => readBuffer(this.device, buffer, first, all.length),
      `the ${role} from ${first}`,
    );
    const bytes = all.subarray(start - first, start - first + length);
    return { pointer: owner.subarray(start, start + length), bytes };
  }

  /** A box of a texture, with a guard of one texel all round. `rows` are the oracles of its rows. */
  box(role: Role, width: number, height: number) {
    const size = [width + 2, height + 2];
    const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
    const texture = this.device.createTexture({ size, format: 'r8uint', usage });
    const handle = this.own(UniqueHandle.adopt(this.device, texture));
    const all = noise(role, size[0] * size[1]);
    this.device.queue.writeTexture({ texture }, all, { bytesPerRow: size[0] }, size);
    this.expect(all, () => readTexture(this.device, texture), `the ${role} texture`);
    const view = texels(this.device, handle, { origin: [1, 1], size: [width, height] });
    const rows = Array.from({ length: height }, (_, row) =>
      all.subarray((row + 1) * size[0] + 1, (row + 2) * size[0] - 1),
    );
    return { view, rows };
  }

  /** `read` is called once the operation has been submitted. */
  expect(expected: Uint8Array, read: () => Promise<Uint8Array>, what: string) {
    this.#checks.push(async () => assertSameBytes(await read(), expected, what));
  }

  async check() {
    const results = await Promise.allSettled(this.#checks.map((check) => check()));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  [Symbol.dispose]() {
    for (const owner of this.#owners) owner[Symbol.dispose]();
  }

  /** Asking an owner for its buffer would close the routes that are for memory nobody else sees. */
  #allocate(size: number) {
    const label = 'swept';
    let buffer: GPUBuffer;
    using _ = wrap(this.device, 'createBuffer', (create, descriptor) =>
      descriptor.label === label ? (buffer = create(descriptor)) : create(descriptor),
    );
    const owner = this.own(makeUnique(this.device, Uint8Array, size, { label }));
    return [owner, buffer] as const;
  }

  #adopt(size: number) {
    const buffer = this.device.createBuffer({
      size,
      usage: BufferUsage.COPY_SRC | BufferUsage.COPY_DST,
    });
    return [this.own(UniqueDevicePtr.adopt(this.device, buffer, Uint8Array)), buffer] as const;
  }
}
