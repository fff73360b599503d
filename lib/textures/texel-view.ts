import { describeClass } from '../core/classes.js';
import { constructorOf, typeOfConstructor } from '../core/element-types.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { bytesOf } from '../core/host-data.js';
import type { Token } from '../core/finalizer.js';
import { TexelBox } from './texel-box.js';
import { downloadTexels, lengthAs } from './texel-operations.js';
import { TOKEN } from '../pointers/device-ptr.js';
import { TEXEL_OPERATIONS, type TexelOperations } from '../pointers/texel-operand.js';

/** @internal The method that gives a view's box. */
export const TEXEL_BOX = Symbol('texel box');

/**
 * A box of one mip level, seen as tightly packed bytes: rows, then layers or slices. It is a source
 * and a destination for `copy`, and a destination for `fill`. It owns nothing, and ends when the
 * texture's handle frees the texture.
 */
export class TexelView {
  /** Keeps look-alike objects from having this type. It has no value. */
  declare protected readonly sealed: never;
  /** @internal Keeps the finalizer away from the texture for as long as the view is reachable. */
  readonly [TOKEN]: Token | null;
  /** @internal */
  readonly [TEXEL_OPERATIONS]: TexelOperations;
  readonly #box: TexelBox;

  /** Views come from {@link texels}. */
  protected constructor(box: never, token: never, operations: never) {
    if (!((box as unknown) instanceof TexelBox)) fail('usage', 'Call texels() to get a TexelView.');
    this.#box = box;
    this[TOKEN] = token;
    this[TEXEL_OPERATIONS] = operations;
  }

  get format(): GPUTextureFormat {
    return this.#liveBox().format;
  }

  /** The width in texels. For a compressed format it covers whole blocks, as the height does. */
  get width(): number {
    return this.#liveBox().size[0];
  }

  get height(): number {
    return this.#liveBox().size[1];
  }

  /** The number of array layers, or of a 3D texture's slices. */
  get depth(): number {
    return this.#liveBox().size[2];
  }

  /**
   * The bytes of the texels, with no padding.
   *
   * @throws `usage` for texels that WebGPU cannot copy to or from a buffer.
   */
  get byteLength(): number {
    this.#liveBox().checkHasBytes();
    return this.#liveBox().byteLength;
  }

  /** The texture's name in errors. */
  get label(): string {
    return this.#box.label;
  }

  /**
   * The texels as they are now, as a new array of bytes. It rejects if a write to the texture was lost.
   *
   * @throws `usage` if WebGPU cannot copy out of the texture.
   */
  read(): Promise<ReturnType<Uint8Array['slice']>>;
  /**
   * The same bytes as an array of another type. No value is converted.
   *
   * @throws `range` unless they make a whole number of its elements.
   */
  read<T extends TypedArray>(Type: ElementType<T>): Promise<ReturnType<T['slice']>>;
  read(Type: ElementType = Uint8Array): Promise<unknown> {
    const box = this.#liveBox();
    const type = typeOfConstructor(Type);
    box.checkSource();
    const array = new (constructorOf(type))(lengthAs(box, type));
    return downloadTexels(box, bytesOf(array), () => array);
  }

  /** @internal Throws `disposed` if the texture was freed. */
  [TEXEL_BOX](): TexelBox {
    return this.#liveBox();
  }

  #liveBox(): TexelBox {
    this.#box.control?.checkLive();
    return this.#box;
  }

  static {
    describeClass(this, 'TexelView', (view: TexelView) => {
      const { format, size, label, control } = view.#box;
      const state = !control ? 'borrowed' : control.freed ? 'freed' : 'live';
      return `${format}(${size.join(', ')}) ${named(label)}, ${state}`;
    });
  }
}

/** @internal */
export function newTexelView(
  box: TexelBox,
  token: Token | null,
  operations: TexelOperations,
): TexelView {
  return Reflect.construct(TexelView, [box, token, operations]) as TexelView;
}
