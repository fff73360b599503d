// A box of texels, and WebGPU's rules for copying one. WebGPU would report a breach late, and void
// the whole submit. The rules are those of the specification's "Texel Copies" and its format tables.

import type { CommandLog } from '../commands/command-log.js';
import { roundUp } from '../core/alignment.js';
import { checkInteger, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import {
  levelInBlocks,
  texelBlock,
  TextureUsage,
  type TexelBlock,
} from '../core/texture-formats.js';
import type { DeviceState } from '../device/device-state.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import { DeviceTexture, textureHazards } from '../lifetime/device-texture.js';
import type { Executor } from '../queue/command-target.js';
import { checkAfterFirstWrites } from '../queue/first-writes.js';
import { sanitizerHook, type Backing } from '../lifetime/sanitizing.js';
import type { Extent } from '../usage/access-list.js';
import { trackedTexture } from '../usage/records.js';
import { ORIGIN_KEYS, SIZE_KEYS, texelExtent } from '../usage/texel-extent.js';
import type { Mode, Tracked } from '../usage/tracked.js';
import { checkNotFreed } from '../usage/usage-scope.js';

/** Which texels a view has. By default it has all of mip level 0. */
export interface TexelOptions {
  readonly mipLevel?: number | undefined;
  /** The box's first texel. */
  readonly origin?: GPUOrigin3D | readonly number[] | undefined;
  /** The box's size in texels. By default it reaches to the end of the level. */
  readonly size?: GPUExtent3D | readonly number[] | undefined;
  /** A format with both depth and stencil needs `'depth-only'` or `'stencil-only'`. */
  readonly aspect?: GPUTextureAspect | undefined;
  /** Puts the rows of each layer in reverse order. */
  readonly flipY?: boolean | undefined;
}

type Triple = readonly [number, number, number];

/** In a buffer, the rows of a native copy start at multiples of this. */
const ROW_ALIGNMENT = 256;

/** @internal A checked box of one mip level. A row is a row of blocks. */
export class TexelBox {
  readonly label: string;
  readonly format: GPUTextureFormat;
  readonly aspect: GPUTextureAspect;
  /** The format of just that aspect. */
  readonly aspectFormat: string;
  readonly block: TexelBlock;
  readonly mipLevel: number;
  readonly flipY: boolean;
  /** These two count texels. */
  readonly origin: Triple;
  readonly size: Triple;
  readonly rowsPerLayer: number;
  readonly rowBytes: number;
  readonly paddedRowBytes: number;
  readonly byteLength: number;
  /** Whether it is depth or stencil, which WebGPU copies only in whole layers. */
  readonly byLayers: boolean;
  readonly hasWholeLayers: boolean;
  readonly tracked: Tracked;
  readonly backing: DeviceTexture | null;

  constructor(
    readonly device: DeviceState,
    readonly texture: GPUTexture,
    /** Null for a bare texture, which no handle owns. */
    readonly control: ControlBlock | null,
    options: TexelOptions,
  ) {
    checkOptions(options, ['mipLevel', 'origin', 'size', 'aspect', 'flipY']);
    const { mipLevel = 0, aspect = 'all', flipY = false } = options;
    const label = (this.label = control?.label ?? texture.label);
    this.tracked = control?.tracked ?? trackedTexture(texture).current;
    this.tracked.resource.isKnownToLibrary = true;
    this.backing = DeviceTexture.find(texture) ?? null;
    this.format = texture.format;
    this.aspect = aspect;
    this.aspectFormat = this.#formatOfAspect();
    this.byLayers = /^(depth|stencil)/.test(this.format);
    const block = (this.block = texelBlock(this.aspectFormat));
    this.mipLevel = checkInteger('mipLevel', mipLevel, 0, texture.mipLevelCount - 1, label);
    this.flipY = typeof flipY === 'boolean' ? flipY : wrongType('flipY', 'a boolean', flipY);
    if (flipY && block.height > 1) this.#refuse('usage', 'compressed blocks cannot be flipped');

    const [columns, rows, layers] = levelInBlocks(texture, mipLevel, block);
    const level = [columns * block.width, rows * block.height, layers] as const;
    const origin = checkedTriple('origin', options.origin ?? [], ORIGIN_KEYS, [0, 0, 0]);
    this.origin = this.#checkTriple('origin', origin, level);
    const rest = level.map((end, axis) => end - this.origin[axis]!);
    const size = checkedTriple('size', options.size ?? rest, SIZE_KEYS, [undefined, 1, 1]);
    this.size = this.#checkTriple('size', size, rest);
    this.hasWholeLayers = this.size[0] === level[0] && this.size[1] === level[1];
    if (this.byLayers && !this.hasWholeLayers) {
      this.#refuse('range', 'WebGPU copies depth and stencil only in whole layers');
    }

    this.rowsPerLayer = this.size[1] / block.height;
    this.rowBytes = (this.size[0] / block.width) * block.byteLength;
    this.paddedRowBytes = roundUp(this.rowBytes, ROW_ALIGNMENT);
    this.byteLength = this.rowBytes * this.rowsPerLayer * this.size[2];
  }

  get hasAllAspects(): boolean {
    return this.aspectFormat === this.format;
  }

  get isInCompatibilityMode(): boolean {
    // Not every implementation lists the feature, but only compatibility mode has this attribute.
    const { textureBindingViewDimension } = this.texture as {
      textureBindingViewDimension?: string;
    };
    return (
      Boolean(textureBindingViewDimension) &&
      !this.device.raw.features.has('core-features-and-limits')
    );
  }

  /** Refuses texels that have no bytes. Only a copy to a texture of the same kind can take those. */
  checkHasBytes(): void {
    const { aspectFormat, paddedRowBytes, byLayers, rowsPerLayer } = this;
    if (this.texture.sampleCount > 1) this.#refuse('usage', 'it is multisampled. Resolve it first');
    if (byLayers && aspectFormat.includes('-')) {
      this.#refuse(
        'usage',
        "WebGPU copies one aspect at a time. Give 'depth-only' or 'stencil-only'",
      );
    }
    if (aspectFormat === 'depth24plus') {
      this.#refuse(
        'usage',
        'WebGPU cannot copy depth24plus depth. Use depth32float or depth16unorm',
      );
    }
    const least = paddedRowBytes * (byLayers ? rowsPerLayer : 1);
    if (least > this.device.limits.maxBufferSize) {
      this.#refuse('range', `WebGPU needs a buffer of ${least} bytes for it. Raise maxBufferSize`);
    }
  }

  checkSource(): void {
    this.checkHasBytes();
    this.checkUsage('COPY_SRC');
    if (this.block.width > 1 && this.isInCompatibilityMode) {
      this.#refuse('usage', 'in compatibility mode WebGPU cannot copy out of a compressed texture');
    }
  }

  checkDestination(): void {
    this.checkHasBytes();
    this.checkUsage('COPY_DST');
    if (this.aspectFormat === 'depth32float') {
      this.#refuse('usage', 'WebGPU copies depth32float only out of a texture, never into one');
    }
  }

  /** The last check before an operation begins. It gives the box's hazards. */
  admit(executor: Executor, writes: boolean): number {
    const { tracked } = this;
    const { start, end } = this.extent();
    this.control?.checkLive();
    if (checkNotFreed(tracked).firstWrites)
      checkAfterFirstWrites(executor, tracked, start, end, writes);
    sanitizerHook?.accessed(this.#whole, { start, end, runs: null }, writes, executor.scope);
    return textureHazards(this.texture);
  }

  /** Tells the sanitizer that the host's bytes, repeated if they are too few, are to fill the box. */
  noteUpload({ scope }: Executor, bytes: Uint8Array): void {
    const { mipLevel, aspect, origin, size } = this;
    if (!scope)
      sanitizerHook?.uploadedTexels(
        this.#whole,
        { mipLevel, aspect, origin: [...origin] },
        size,
        bytes,
      );
  }

  get #whole(): Backing {
    return { device: this.device, raw: this.texture, tracked: this.tracked.resource };
  }

  /** The addresses of the box, or of a part of it. */
  extent(origin = this.origin, size = this.size, aspect = this.aspect): Extent {
    return texelExtent(this.format, this.mipLevel, aspect, origin, size);
  }

  /** Tells a log that its next command uses the box, or a part of it. */
  access(log: CommandLog, mode: Mode, origin?: Triple, size?: Triple): void {
    const hasTwoPlanes = this.byLayers && this.aspectFormat.includes('-');
    for (const aspect of hasTwoPlanes ? (['depth-only', 'stencil-only'] as const) : [this.aspect]) {
      const { start, end, runs } = this.extent(origin, size, aspect);
      log.accessTracked(this.tracked, this.backing, start, end, mode, runs);
    }
  }

  overlaps(other: TexelBox): boolean {
    const meets = (start: number, axis: number): boolean =>
      start < other.origin[axis]! + other.size[axis]! &&
      other.origin[axis]! < start + this.size[axis]!;
    return (
      this.texture === other.texture && this.mipLevel === other.mipLevel && this.origin.every(meets)
    );
  }

  #formatOfAspect(): string {
    const { format, aspect } = this;
    const parts = /^(depth|stencil)/.test(format) ? format.split('-') : [format];
    if (!['all', 'depth-only', 'stencil-only'].includes(aspect)) {
      wrongType('the aspect', "'all', 'depth-only' or 'stencil-only'", aspect);
    }
    if (aspect === 'all') return format;
    const prefix = aspect.replace('-only', '');
    return (
      parts.find((part) => part.startsWith(prefix)) ??
      this.#refuse('usage', `${format} has no ${prefix} aspect`)
    );
  }

  #checkTriple(name: string, values: unknown[], most: readonly number[]): Triple {
    const { block, label } = this;
    const [x, y, z] = ['x', 'y', 'z'].map((axis, at) =>
      checkInteger(`${name} in ${axis}`, values[at], 0, most[at], label),
    ) as [number, number, number];
    if (x % block.width !== 0 || y % block.height !== 0) {
      const blocks = `whole blocks of ${block.width} by ${block.height}`;
      this.#refuse('range', `its ${name} is ${x} by ${y}, but ${this.format} goes by ${blocks}`);
    }
    return [x, y, z];
  }

  checkUsage(flag: 'COPY_SRC' | 'COPY_DST'): void {
    if (this.texture.usage & TextureUsage[flag]) return;
    this.#refuse('usage', `the texture lacks ${flag} usage. Add that where it is created`);
  }

  #refuse(code: 'usage' | 'range', why: string): never {
    return fail(code, `Cannot copy the texels of ${named(this.label)}: ${why}.`);
  }
}

/** @internal WebGPU takes an origin or a size as a sequence or as a dictionary. */
export function checkedTriple(
  name: string,
  value: unknown,
  keys: string[],
  defaults: unknown[],
): unknown[] {
  if (typeof value !== 'object' || !value) wrongType(`the ${name}`, 'an array or an object', value);
  if (!(Symbol.iterator in value)) {
    checkOptions(value, keys);
    return keys.map((key, at) => (value as Record<string, unknown>)[key] ?? defaults[at]);
  }
  const [x, y, z, extra] = value as Iterable<unknown>;
  if (extra !== undefined) fail('range', `The ${name} has more than three numbers.`);
  return [x, y, z].map((each, at) => each ?? defaults[at]);
}
