import { checkDevice, isTexture, wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { constructorOf, typeOfConstructor } from '../core/element-types.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { bytesOf } from '../core/host-data.js';
import { DeviceState } from '../device/device-state.js';
import type { Token } from '../lifetime/finalizer.js';
import { ownedByHandle } from '../lifetime/ownership.js';
import { TexelBox, type TexelOptions } from '../transfer/texel-box.js';
import { downloadTexels, lengthAs } from '../transfer/texel-operations.js';
import { TOKEN } from './device-ptr.js';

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
  readonly #box: TexelBox;

  /** Views come from {@link texels}. */
  protected constructor(box: never, token: never) {
    if (!((box as unknown) instanceof TexelBox)) fail('usage', 'Call texels() to get a TexelView.');
    this.#box = box;
    this[TOKEN] = token;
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

  /** The bytes of the texels, with no padding. */
  get byteLength(): number {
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

/** The class, with its constructor open to this file. */
const View = TexelView as unknown as new (box: TexelBox, token: Token | null) => TexelView;

/**
 * A view of a texture, or of the texture in a handle, for `copy`, `fill` and `read`. The rows need no
 * padding on the other side. Texels are as exact as WebGPU's own texel copies, which may change a NaN.
 *
 * @throws `range` for a box that leaves the level, cuts a compressed block or is a part of a depth or
 * stencil layer. `usage` for a format, an aspect or a sample count that WebGPU cannot copy.
 * @example
 * ```ts
 * const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
 * const texture = device.createTexture({ size: [100, 100], format: 'rgba8unorm', usage });
 * using image = UniqueHandle.adopt(device, texture);
 * fill(texels(device, image, { size: [10, 10] }), Uint8Array.of(255, 0, 0, 255));
 * const pixels = await texels(device, image, { flipY: true }).read(); // 40,000 bytes
 * ```
 */
export function texels(
  device: GPUDevice,
  texture: GPUTexture | { readonly value: GPUTexture; get(): GPUTexture | null },
  options: TexelOptions = {},
): TexelView {
  const state = DeviceState.of(checkDevice(device));
  const owned = ownedByHandle(texture);
  const raw: unknown = owned ? owned.target : texture;
  if (!isTexture(raw)) wrongType('the texture', 'a GPUTexture, or a handle of one', raw);
  if (owned && owned.control.device !== state) {
    fail('usage', `The texture ${named(owned.control.label)} is on another device. Pass that one.`);
  }
  return new View(new TexelBox(state, raw, owned?.control ?? null, options), owned?.token ?? null);
}
