import { floorLog2 } from '../core/alignment.js';
import { constructorOf, FLOAT16, UINT32, UINT8 } from '../core/element-types.js';
import type { AnyArray, ElementInfo } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';

/** Host memory with a kept view of each type. A new view would cost more than a small upload. */
export class HostMemory {
  readonly words: Uint32Array;
  readonly #views = new Map<ElementInfo, AnyArray>();
  /** The view that was used last, its type, and the logarithm of its elements' size. */
  #view!: AnyArray;
  #type: ElementInfo | null = null;
  #shift = 0;

  constructor(readonly buffer: ArrayBuffer) {
    this.#use(UINT32);
    this.words = this.#view as Uint32Array;
  }

  /** `type` is that of `data` itself, which is slow to find out from the array. */
  write(data: AnyArray, type: ElementInfo, byteOffset: number): void {
    // A ponyfill's array would be copied by its values, which is slow and may change a NaN.
    if (type === FLOAT16) return this.write(bytesOf(data), UINT8, byteOffset);
    if (type !== this.#type) this.#use(type);
    this.#view.set(data, byteOffset >> this.#shift);
  }

  #use(type: ElementInfo): void {
    let view = this.#views.get(type);
    if (!view) {
      const length = Math.floor(this.buffer.byteLength / type.size);
      this.#views.set(type, (view = new (constructorOf(type))(this.buffer, 0, length)));
    }
    this.#view = view;
    this.#type = type;
    this.#shift = floorLog2(type.size);
  }
}
