import {
  constructorOf,
  typeOfArray,
  UINT32,
  UINT8,
  type AnyArray,
  type ElementInfo,
} from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';

/** Host memory with a kept view of each type. A new view would cost more than a small upload. */
export class HostMemory {
  readonly words: Uint32Array;
  readonly #views = new Map<ElementInfo, AnyArray>();
  /** The class of the view that was used last, unless that is a ponyfill. */
  #latestClass: unknown = null;
  #latestView!: AnyArray;

  constructor(readonly buffer: ArrayBuffer) {
    this.words = this.#as(UINT32) as Uint32Array;
  }

  /** `data` is an array of `type`, or else of bytes. */
  write(data: AnyArray, type: ElementInfo, byteOffset: number): void {
    if (data.constructor === this.#latestClass)
      this.#latestView.set(data, byteOffset / data.BYTES_PER_ELEMENT);
    else this.#writeAny(data, type, byteOffset);
  }

  #writeAny(data: AnyArray, type: ElementInfo, byteOffset: number): void {
    if (type.size > 1 && data.BYTES_PER_ELEMENT === 1) this.#as(UINT8).set(data, byteOffset);
    else if (ArrayBuffer.isView(data))
      this.#as(type.size > 1 ? type : (typeOfArray(data) ?? UINT8)).set(
        data,
        byteOffset / type.size,
      );
    // A ponyfill's array would be copied by its values, which is slow and may change a NaN.
    else this.#as(UINT8).set(bytesOf(data), byteOffset);
  }

  #as(type: ElementInfo): AnyArray {
    let view = this.#views.get(type);
    if (!view) {
      const length = Math.floor(this.buffer.byteLength / type.size);
      this.#views.set(type, (view = new (constructorOf(type))(this.buffer, 0, length)));
    }
    this.#latestClass = ArrayBuffer.isView(view) ? view.constructor : null;
    return (this.#latestView = view);
  }
}
