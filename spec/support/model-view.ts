import type { DevicePtr } from 'gpu-ptr';
import { bytesOf } from './bytes.js';
import type { Dice } from './dice.js';

/** Views without gaps share parts of one array of indices, so that a long one costs nothing to make. */
let counting = new Uint32Array(0);

function indicesUpTo(length: number) {
  if (counting.length < length) counting = new Uint32Array(length).map((_, index) => index);
  return counting.subarray(0, length);
}

/** Elements move as integers, so that NaNs keep their payloads. */
const UNSIGNED = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array, 8: BigUint64Array };

/** A pointer beside its oracle: the host bytes of its allocation, and which elements it covers. */
export class ModelView {
  /** They ascend. */
  readonly indices: Uint32Array;
  /** The oracle may be used after the memory is freed, when the pointer would throw. */
  readonly #type;

  /** By default it covers all the bytes. */
  constructor(
    readonly pointer: DevicePtr<any>,
    readonly bytes: Uint8Array,
    indices: Uint32Array | number[] = indicesUpTo(pointer.length),
  ) {
    this.indices = Array.isArray(indices) ? Uint32Array.from(indices) : indices;
    this.#type = pointer.type;
  }

  /** A view of any regular layout, cut from the bytes at `base`. It often starts or ends at an edge. */
  static random(base: DevicePtr<Uint8Array>, bytes: Uint8Array, Type, dice: Dice): ModelView {
    const size = Type.BYTES_PER_ELEMENT;
    const length = Math.floor(bytes.length / size);
    const all = new ModelView(base.subarray(0, length * size).cast(Type), bytes);
    const nearEdge = (most: number) => {
      const byteLength = dice.nearEdge(most * size);
      return byteLength === undefined ? dice.size(most) : Math.ceil(byteLength / size);
    };
    const begin = dice.pick([
      () => 0,
      () => Math.min((16 / size) * dice.below(4), length),
      () => Math.min(dice.below(16), length),
      () => dice.size(length),
      () => dice.size(length),
      () => nearEdge(length),
    ])();
    const view = all.slice(begin, length);
    const shaped = dice.pick([
      () => view,
      () => view,
      () => view,
      () => view.strided(1 + dice.size(9)),
      () => view.pitched(1 + dice.size(70), dice.size(40)),
      () => view.pitched(32 + dice.size(300), 1 + dice.size(40)),
      () => view.pitched(16 << dice.below(3), 16 * dice.below(3)),
      () => view.strided(1 + dice.below(3)).pitched(1 + dice.size(20), dice.size(9)),
      () => view.pitched(6, dice.size(9)).strided(dice.pick([2, 3, 6, 12])),
    ])();
    const most = shaped.length;
    const aimed = dice.oneIn(3) ? undefined : dice.nearEdge(most * size);
    return shaped.slice(0, aimed === undefined ? most - dice.size(most) : Math.ceil(aimed / size));
  }

  get length() {
    return this.indices.length;
  }

  slice(begin: number, end: number) {
    const pointer = this.pointer.subarray(begin, end);
    return new ModelView(pointer, this.bytes, this.indices.subarray(begin, end));
  }

  strided(step: number) {
    const indices = this.#rows(1, Math.ceil(this.length / step), step);
    return new ModelView(this.pointer.strided(step), this.bytes, indices);
  }

  pitched(width: number, padding: number) {
    const rowStride = width + padding;
    const height = Math.floor((this.length + padding) / rowStride);
    const pointer = this.pointer.pitched({ width, height, rowStride });
    return new ModelView(pointer, this.bytes, this.#rows(width, height, rowStride));
  }

  /** The oracle's elements, packed. */
  get() {
    const { indices } = this;
    const array = new this.#type(this.length);
    const [all, packed] = [this.#elementsOf(this.bytes), this.#elementsOf(bytesOf(array))];
    if (this.#isPacked) packed.set(all.subarray(indices[0], indices[0] + indices.length));
    else for (let at = 0; at < indices.length; at++) packed[at] = all[indices[at]];
    return array as any;
  }

  /** Sets as many of the oracle's first elements as `array` has the bytes of. */
  set(array: ArrayBufferView) {
    const { indices } = this;
    const [all, packed] = [this.#elementsOf(this.bytes), this.#elementsOf(bytesOf(array))];
    if (this.#isPacked) all.set(packed, indices[0]);
    else for (let at = 0; at < packed.length; at++) all[indices[at]] = packed[at];
  }

  toString() {
    const { indices, length, bytes } = this;
    const places = this.#isPacked ? `from ${indices[0]}` : `at ${indices.subarray(0, 8).join()}...`;
    return `${this.#type.name}(${length}) ${places} in ${bytes.length} bytes`;
  }

  get #isPacked() {
    return this.indices.at(-1) - this.indices[0] === this.length - 1;
  }

  #elementsOf({ buffer, byteOffset, length }: Uint8Array) {
    const size = this.#type.BYTES_PER_ELEMENT;
    return new UNSIGNED[size](buffer, byteOffset, Math.floor(length / size));
  }

  #rows(width: number, height: number, rowStride: number) {
    const indices = new Uint32Array(width * height);
    for (let row = 0, at = 0; row < height; row++) {
      for (let x = 0; x < width; x++) indices[at++] = this.indices[row * rowStride + x];
    }
    return indices;
  }
}
