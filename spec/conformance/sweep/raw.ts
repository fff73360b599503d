// Reads and writes by plain WebGPU, so that a fault in the library cannot cancel another.

import { submit } from '../../support/shaders.js';

const [MAP_READ, COPY_DST] = [1, 8];
const ROW_ALIGNMENT = 256;

/** The bytes that `record` copies into a buffer of that size. */
async function staged(device: GPUDevice, size: number, record): Promise<Uint8Array> {
  const buffer = device.createBuffer({ size, usage: MAP_READ | COPY_DST });
  submit(device, (encoder) => record(encoder, buffer));
  await buffer.mapAsync(MAP_READ);
  const bytes = new Uint8Array(buffer.getMappedRange()).slice();
  buffer.destroy();
  return bytes;
}

export async function readBuffer(
  device: GPUDevice,
  buffer: GPUBuffer,
  first: number,
  count: number,
) {
  const size = 4 * Math.ceil(count / 4);
  const bytes = await staged(device, size, (encoder, staging) =>
    encoder.copyBufferToBuffer(buffer, first, staging, 0, size),
  );
  return bytes.subarray(0, count);
}

/** The packed rows of a texture with one byte in each texel. */
export async function readTexture(device: GPUDevice, texture: GPUTexture) {
  const { width, height } = texture;
  const bytesPerRow = ROW_ALIGNMENT * Math.ceil(width / ROW_ALIGNMENT);
  const bytes = await staged(device, bytesPerRow * height, (encoder, buffer) =>
    encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow }, [width, height]),
  );
  for (let row = 1; row < height; row++) {
    bytes.copyWithin(row * width, row * bytesPerRow, row * bytesPerRow + width);
  }
  return bytes.subarray(0, width * height);
}
