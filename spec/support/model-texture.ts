import { texels, UniqueHandle, type TexelView } from 'gpu-ptr';
import { assertSameBytes } from './bytes.js';
import type { Dice } from './dice.js';
import type { Format } from './texture-formats.js';

/** COPY_SRC and COPY_DST. */
export const COPYABLE = 1 | 2;

/** Random bytes that WebGPU has to copy exactly, since in no format do they make a special value. */
export const plainBytes = (dice: Dice, length: number) =>
  dice.bytes(length).map((byte) => 0x11 + (byte % 0x2a));

interface Level {
  /** The width, height and depth in blocks. */
  blocks: number[];
  bytes: Uint8Array;
}

/** A view beside its oracle: the host bytes of its level, and which of them it covers, in order. */
export class ModelTexels {
  constructor(
    readonly view: TexelView,
    readonly bytes: Uint8Array,
    readonly indices: number[],
  ) {}

  get() {
    return Uint8Array.from(this.indices, (index) => this.bytes[index]);
  }

  set(packed: Uint8Array) {
    this.indices.forEach((index, at) => (this.bytes[index] = packed[at]));
  }
}

/** A texture of a random shape beside its oracle. It is set and checked with plain WebGPU. */
export class ModelTexture {
  readonly #handle: UniqueHandle<GPUTexture>;
  readonly #levels: Level[] = [];

  constructor(
    readonly device: GPUDevice,
    readonly format: Format,
    dice: Dice,
  ) {
    const { name, block, blockBytes, aspect } = format;
    const isPlain = block[0] === 1 && !aspect;
    const dimension = isPlain ? dice.pick(['1d', '2d', '2d', '2d', '3d'] as const) : '2d';
    const size = [
      (dice.oneIn(6) ? 256 / blockBytes : 1 + dice.size(400 / blockBytes)) * block[0],
      dimension === '1d' ? 1 : (1 + dice.size(12)) * block[1],
      dimension === '1d' ? 1 : 1 + dice.size(4),
    ];
    const longest = Math.max(...size.slice(0, dimension === '3d' ? 3 : 2));
    const mipLevelCount =
      dimension === '1d' ? 1 : 1 + dice.below(Math.floor(Math.log2(longest)) + 1);
    const descriptor = { size, dimension, mipLevelCount, format: name, usage: COPYABLE };
    const texture = device.createTexture(descriptor);
    this.#handle = UniqueHandle.adopt(device, texture);
    for (let mipLevel = 0; mipLevel < mipLevelCount; mipLevel++) {
      const [width, height, depth] = size.map((length) => Math.max(1, length >> mipLevel));
      const blocks = [
        Math.ceil(width / block[0]),
        Math.ceil(height / block[1]),
        dimension === '3d' ? depth : size[2],
      ];
      const bytes = plainBytes(dice, blocks[0] * blocks[1] * blocks[2] * blockBytes);
      const layout = { bytesPerRow: blocks[0] * blockBytes, rowsPerImage: blocks[1] };
      device.queue.writeTexture({ texture, mipLevel, aspect }, bytes, layout, this.#texels(blocks));
      this.#levels.push({ blocks, bytes });
    }
  }

  /** A random box. With `like`, it is of the same level and size, so a copy between them fits. */
  box(dice: Dice, like?: ModelTexels): ModelTexels {
    const { block, blockBytes, aspect } = this.format;
    const mipLevel = like
      ? this.#levels.findIndex(({ bytes }) => bytes === like.bytes)
      : dice.size(this.#levels.length - 1);
    const { blocks, bytes } = this.#levels[mipLevel];
    const size = like
      ? [like.view.width / block[0], like.view.height / block[1], like.view.depth]
      : blocks.map((all, axis) => (aspect && axis < 2 ? all : all - dice.size(all - 1)));
    const origin = blocks.map((all, axis) => dice.below(all - size[axis] + 1));
    const flipY = block[1] === 1 && dice.oneIn(3);
    const indices: number[] = [];
    for (let z = 0; z < size[2]; z++) {
      for (let row = 0; row < size[1]; row++) {
        const y = flipY ? size[1] - 1 - row : row;
        const first = ((origin[2] + z) * blocks[1] + origin[1] + y) * blocks[0] + origin[0];
        for (let at = 0; at < size[0] * blockBytes; at++) indices.push(first * blockBytes + at);
      }
    }
    const reachesTheEnd = blocks.every((all, axis) => origin[axis] + size[axis] === all);
    const view = texels(this.device, dice.oneIn(4) ? this.#handle.value : this.#handle, {
      origin: this.#texels(origin),
      size: reachesTheEnd ? undefined : this.#texels(size),
      ...{ mipLevel, aspect, flipY },
    });
    return new ModelTexels(view, bytes, indices);
  }

  /** Compares every level with the oracle. */
  async check() {
    const { device } = this;
    const { name, blockBytes, aspect } = this.format;
    for (const [mipLevel, { blocks, bytes }] of this.#levels.entries()) {
      const rowBytes = blocks[0] * blockBytes;
      const bytesPerRow = Math.ceil(rowBytes / 256) * 256;
      // The usage is MAP_READ and COPY_DST. The prototype's method gets past a shrunken limit.
      const descriptor = { size: bytesPerRow * blocks[1] * blocks[2], usage: 1 | 8 };
      const buffer = Object.getPrototypeOf(device).createBuffer.call(device, descriptor);
      const encoder = device.createCommandEncoder();
      encoder.copyTextureToBuffer(
        { texture: this.#handle.value, mipLevel, aspect },
        { buffer, bytesPerRow, rowsPerImage: blocks[1] },
        this.#texels(blocks),
      );
      device.queue.submit([encoder.finish()]);
      await buffer.mapAsync(1);
      const padded = new Uint8Array(buffer.getMappedRange());
      const packed = padded.filter((_, at) => at % bytesPerRow < rowBytes);
      buffer.destroy();
      assertSameBytes(packed, bytes, `level ${mipLevel} of ${name}`);
    }
  }

  [Symbol.dispose]() {
    this.#handle.dispose();
  }

  #texels([x, y, z]: number[]) {
    return [x * this.format.block[0], y * this.format.block[1], z];
  }
}
