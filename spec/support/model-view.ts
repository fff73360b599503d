import type { DevicePtr } from 'gpu-ptr';
import type { Dice } from './dice.js';

/** A pointer beside its oracle: the host bytes of its allocation, and which elements it covers. */
export class ModelView {
  /** The oracle may be used after the memory is freed, when the pointer would throw. */
  readonly #type;

  constructor(
    readonly pointer: DevicePtr<any>,
    readonly bytes: Uint8Array,
    readonly indices: number[],
  ) {
    this.#type = pointer.type;
  }

  /** A view of any regular layout, cut from the bytes at `base`. */
  static random(base: DevicePtr<Uint8Array>, bytes: Uint8Array, Type, dice: Dice): ModelView {
    const length = Math.floor(bytes.length / Type.BYTES_PER_ELEMENT);
    const all = new ModelView(
      base.subarray(0, length * Type.BYTES_PER_ELEMENT).cast(Type),
      bytes,
      Array.from({ length }, (_, index) => index),
    );
    const begin = dice.size(length);
    const view = all.slice(begin, length - dice.size(length - begin));
    const shapes = [
      () => view,
      () => view,
      () => view.strided(1 + dice.size(9)),
      () => view.pitched(1 + dice.size(70), dice.size(40)),
      () => view.pitched(16 << dice.below(3), 16 * dice.below(3)),
      () => view.strided(1 + dice.below(3)).pitched(1 + dice.size(20), dice.size(9)),
      () => view.pitched(6, dice.size(9)).strided(dice.pick([2, 3, 6, 12])),
    ];
    return dice.pick(shapes)();
  }

  get length() {
    return this.indices.length;
  }

  slice(begin: number, end: number) {
    const pointer = this.pointer.subarray(begin, end);
    return new ModelView(pointer, this.bytes, this.indices.slice(begin, end));
  }

  strided(step: number) {
    const indices = this.indices.filter((_, at) => at % step === 0);
    return new ModelView(this.pointer.strided(step), this.bytes, indices);
  }

  pitched(width: number, padding: number) {
    const rowStride = width + padding;
    const height = Math.floor((this.length + padding) / rowStride);
    const indices = this.indices.filter((_, at) => at % rowStride < width);
    const pointer = this.pointer.pitched({ width, height, rowStride });
    return new ModelView(pointer, this.bytes, indices.slice(0, width * height));
  }

  /** The oracle's elements, packed. They move as bytes, so that NaNs keep their payloads. */
  get() {
    const array = new this.#type(this.length);
    const packed = new Uint8Array(array.buffer);
    this.#eachByte(packed.length, (at, address) => (packed[at] = this.bytes[address]));
    return array as any;
  }

  set(array: ArrayBufferView) {
    const packed = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    this.#eachByte(packed.length, (at, address) => (this.bytes[address] = packed[at]));
  }

  #eachByte(count: number, visit: (at: number, address: number) => void) {
    const size = this.#type.BYTES_PER_ELEMENT;
    for (let at = 0; at < count; at++) {
      visit(at, this.indices[Math.floor(at / size)] * size + (at % size));
    }
  }
}
