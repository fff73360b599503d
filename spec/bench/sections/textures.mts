import { copy, texels, UniqueHandle } from 'gpu-ptr';
import { downloadStaging, submit } from '../by-hand.mjs';
import { ensureSame, fillNoise, noise, SPOILED } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';

/** An `rgba8unorm` texture, and the ways that an expert writes and reads it. */
function image({ device, own }: Bench, width: number, height: number) {
  const size = [width, height];
  const usage =
    GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST | GPUTextureUsage.TEXTURE_BINDING;
  const texture = device.createTexture({ size, format: 'rgba8unorm', usage });
  const handle = own(UniqueHandle.adopt(device, texture));
  const rowBytes = width * 4;
  const bytesPerRow = Math.ceil(rowBytes / 256) * 256;
  const staging = own(downloadStaging(device, bytesPerRow * height));
  return {
    handle,
    byteLength: rowBytes * height,
    write: (pixels: Uint8Array<ArrayBuffer>) =>
      device.queue.writeTexture({ texture }, pixels, { bytesPerRow: rowBytes }, size),
    async readInto(pixels: Uint8Array) {
      submit(device, (encoder) =>
        encoder.copyTextureToBuffer({ texture }, { buffer: staging, bytesPerRow }, size),
      );
      await staging.mapAsync(GPUMapMode.READ);
      const padded = new Uint8Array(staging.getMappedRange());
      for (let row = 0; row < height; row++) {
        pixels.set(
          padded.subarray(row * bytesPerRow, row * bytesPerRow + rowBytes),
          row * rowBytes,
        );
      }
      staging.unmap();
    },
  };
}

/** Both sides fill an array that is kept, so that neither pays for a new one. */
export function textureRead(bench: Bench): Row[] {
  const { device } = bench;
  const { handle, byteLength, write, readInto } = image(bench, 1921, 1080);
  let seed = 0;
  const [expected, pixels] = [noise(byteLength, seed), new Uint8Array(byteLength)];
  write(expected);
  const contender = (run: () => Promise<void>): Contender => ({
    device,
    bytes: byteLength,
    run,
    spoil() {
      fillNoise(expected, ++seed);
      write(expected);
      pixels.fill(SPOILED);
    },
    check: () => ensureSame(pixels, expected),
  });
  return [
    {
      work: 'read a 1,921 by 1,080 `rgba8unorm` texture, packed',
      ours: contender(() => copy(texels(device, handle), pixels)),
      baseline: 'kept staging, rows unpadded on the host',
      theirs: contender(() => readInto(pixels)),
    },
  ];
}

export function textureUpload(bench: Bench): Row[] {
  const { device } = bench;
  const { handle, byteLength, write, readInto } = image(bench, 2048, 2048);
  let seed = 0;
  const pixels = noise(byteLength, seed);
  const contender = (upload: () => void): Contender => ({
    device,
    bytes: byteLength,
    run() {
      upload();
      return device.queue.onSubmittedWorkDone();
    },
    spoil: () => fillNoise(pixels, ++seed),
    async check() {
      const arrived = new Uint8Array(byteLength);
      await readInto(arrived);
      ensureSame(arrived, pixels);
    },
  });
  return [
    {
      work: 'upload a 2,048 by 2,048 `rgba8unorm` texture',
      ours: contender(() => copy(pixels, texels(device, handle))),
      baseline: '`writeTexture`',
      theirs: contender(() => write(pixels)),
    },
  ];
}
