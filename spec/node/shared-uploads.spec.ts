import { DevicePtr, texels } from 'gpu-ptr';
import { device } from '../support/device.js';
import { leak } from '../testing/litter.js';

/** 64 bytes that count up from 0. */
function counting<T extends ArrayBufferLike>(buffer: T): T {
  new Uint8Array(buffer).set(Array.from({ length: 64 }, (_, at) => at));
  return buffer;
}
const shared = counting(new SharedArrayBuffer(64));
const plain = counting(new ArrayBuffer(64));
const from = (start: number, length: number) => Array.from({ length }, (_, at) => start + at);

/** Bytes 8 to 20, in a subclass that says otherwise. */
function claiming(buffer: ArrayBufferLike, member: string, value: unknown) {
  class Claiming extends Uint8Array {}
  Object.defineProperty(Claiming.prototype, member, { value });
  return new Claiming(buffer as ArrayBuffer, 8, 12);
}

const rawBuffer = () =>
  leak(device.createBuffer({ size: 16, usage: GPUBufferUsage.COPY_DST | GPUBufferUsage.STORAGE }));

test.each<[string, any, number[], number[]]>([
  ['shared bytes', new Uint8Array(shared, 8, 12), [], from(8, 12)],
  ['part of shared floats', new Float32Array(shared, 4), [2, 3], from(12, 12)],
  ['the rest of shared words', new Uint16Array(shared), [26], from(52, 12)],
  ['another byteOffset', claiming(shared, 'byteOffset', 0), [], from(8, 12)],
  ['another byteLength', claiming(shared, 'byteLength', 4), [], from(8, 12)],
  ['another element size', claiming(shared, 'BYTES_PER_ELEMENT', 4), [0, 12], from(8, 12)],
  ['a claim to be shared', claiming(plain, 'buffer', new SharedArrayBuffer(64)), [], from(8, 12)],
  ['a claim not to be', claiming(shared, 'buffer', new ArrayBuffer(64)), [], from(8, 12)],
  ['a SharedArrayBuffer', shared, [5, 12], from(5, 12)],
  ['a shared DataView', new DataView(shared, 3), [2, 12], from(5, 12)],
  ['a DataView', new DataView(plain, 3, 12), [], from(3, 12)],
])('writeBuffer takes %s', async (_, data, range, expected) => {
  const buffer = rawBuffer();
  device.queue.writeBuffer(buffer, 4, data, ...range);
  const bytes = await DevicePtr.borrow(device, buffer, Uint8Array).read();
  expect([...bytes]).toEqual([0, 0, 0, 0, ...expected]);
});

test.each([[[17]], [[14, 4]], [[-1, 1]], [[0, -1]]])(
  'writeBuffer refuses the range %j of 16 shared words',
  (range) => {
    const write = () => device.queue.writeBuffer(rawBuffer(), 0, new Uint32Array(shared), ...range);
    expect(write).toThrow(expect.objectContaining({ name: 'OperationError' }));
  },
);

test.each<[object, any, number[]]>([
  [{ offset: 3 }, [2], from(3, 2)],
  [{ offset: 1, bytesPerRow: 8 }, { width: 2, height: 2 }, [1, 2, 9, 10]],
  [{ bytesPerRow: 4, rowsPerImage: 15 }, [2, 1, 2], [0, 1, 60, 61]],
])('writeTexture takes shared bytes with the layout %j', async (layout, size, expected) => {
  const usage = GPUTextureUsage.COPY_DST | GPUTextureUsage.COPY_SRC;
  const texture = leak(device.createTexture({ size, format: 'r8uint', usage }));
  device.queue.writeTexture({ texture }, new Uint8Array(shared), layout, size);
  expect([...(await texels(device, texture).read())]).toEqual(expected);
});
