// Named cases and refusals. spec/conformance/textures.ts holds random boxes against a model.
import { attach, Batch, copy, DevicePtr, fill, makeUnique, recordInto } from 'gpu-ptr';
import { synchronize, texels, UniqueHandle } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device, failure, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { COPYABLE } from '../support/model-texture.js';
import { spyOn } from '../support/wrappers.js';

const RENDER_ATTACHMENT = 0x10;

const image = (format, size, rest = {}, on: GPUDevice = device) =>
  UniqueHandle.adopt(
    on,
    on.createTexture({ format, size, usage: COPYABLE, label: 'image', ...rest }),
  );

function written(format, [width, height], bytes: Uint8Array) {
  const handle = image(format, [width, height]);
  const layout = { bytesPerRow: bytes.length / height };
  device.queue.writeTexture({ texture: handle.value }, bytes, layout, [width, height]);
  return handle;
}

test('a 100 by 100 rgba8unorm texture reads as 40,000 packed bytes, and flipped from its last row', async () => {
  const pixels = new Dice(1).bytes(40_000);
  using texture = written('rgba8unorm', [100, 100], pixels);
  const view = texels(device, texture);
  expect(view).toMatchObject({
    format: 'rgba8unorm',
    width: 100,
    height: 100,
    depth: 1,
    byteLength: 40_000,
  });
  assertSameBytes(await view.read(), pixels);
  const flipped = await texels(device, texture, { flipY: true }).read();
  for (let row = 0; row < 100; row++) {
    assertSameBytes(
      flipped.subarray(row * 400, row * 400 + 400),
      pixels.subarray(39_600 - row * 400, 40_000 - row * 400),
    );
  }
});

test('a 3 by 5 box at an odd origin goes to an odd byte offset, and no other byte changes', async () => {
  using texture = written(
    'r8unorm',
    [10, 10],
    Uint8Array.from({ length: 100 }, (_, at) => at),
  );
  using bytes = makeUnique(device, new Uint8Array(21).fill(255));
  copy(texels(device, texture, { origin: [1, 3], size: [3, 5] }), bytes.add(3));
  const box = [31, 32, 33, 41, 42, 43, 51, 52, 53, 61, 62, 63, 71, 72, 73];
  expect(await valuesOf(bytes)).toEqual([255, 255, 255, ...box, 255, 255, 255]);
});

test('packed RGB bytes reach an RGBA texture with no loop on the host', async () => {
  const [width, height] = [37, 5];
  const rgb = new Dice(2).bytes(width * height * 3);
  using texture = image('rgba8unorm', [width, height]);
  using rgba = makeUnique(device, Uint8Array, width * height * 4);
  fill(rgba, 255);
  copy(rgb, rgba.pitched({ width: 3, height: width * height, rowStride: 4 }));
  copy(rgba, texels(device, texture));
  const expected = Uint8Array.from({ length: rgba.length }, (_, at) =>
    at % 4 === 3 ? 255 : rgb[at - (at >> 2)],
  );
  assertSameBytes(await texels(device, texture).read(), expected);
});

test('the host side may be any typed array, raw bytes or plain numbers', async () => {
  using texture = image('r32float', [2, 1]);
  const view = texels(device, texture.value, { origin: { y: 0 }, size: { width: 2 } });
  copy(Float32Array.of(1.5, -2), view);
  expect(await view.read(Float32Array)).toEqual(Float32Array.of(1.5, -2));
  copy([0, 0, 128, 63, 0, 0, 0, 64], view);
  const [floats, buffer, numbers] = [
    Float32Array.of(9, 9, 9),
    new ArrayBuffer(8),
    Array(8).fill(0),
  ];
  await Promise.all([copy(view, floats), copy(view, buffer), copy(view, numbers)]);
  expect([[...floats], [...new Float32Array(buffer)], numbers]).toEqual([
    [1, 2, 9],
    [1, 2],
    [0, 0, 128, 63, 0, 0, 0, 64],
  ]);
  fill(view, 0);
  expect(await valuesOf(view)).toEqual(Array(8).fill(0));
});

test('views of another format and shape copy by their bytes', async () => {
  const pixels = new Dice(3).bytes(120);
  using from = written('rgba8uint', [5, 6], pixels);
  using to = image('r8uint', [4, 10, 3]);
  copy(texels(device, from), texels(device, to));
  assertSameBytes(await texels(device, to).read(), pixels);
});

test('staging and a buffer that cannot be bound are sides like any other', async () => {
  using texture = image('r8uint', [6, 2]);
  using upload = makeUnique(
    device,
    Uint8Array.from('abcdefghijkl', (c) => c.charCodeAt(0)),
    { staging: 'upload' },
  );
  using download = makeUnique(device, Uint8Array, 12, { staging: 'download' });
  const buffer = device.createBuffer({ size: 12, usage: 4 | 8 });
  const unbindable = DevicePtr.borrow(device, buffer, Uint8Array);
  copy(upload, texels(device, texture));
  copy(texels(device, texture, { flipY: true }), unbindable);
  copy(unbindable, texels(device, texture));
  copy(texels(device, texture), download);
  expect(String.fromCharCode(...(await download.read()))).toBe('ghijklabcdef');
  buffer.destroy();
});

test('depth32float reads what a pass cleared it to', async () => {
  using depth = image('depth32float', [3, 2], { usage: COPYABLE | RENDER_ATTACHMENT });
  using batch = new Batch(device);
  batch.encode((encoder) => {
    const view = depth.value.createView();
    const depthStencilAttachment = {
      view,
      depthClearValue: 0.25,
      depthLoadOp: 'clear',
      depthStoreOp: 'store',
    } as const;
    encoder.beginRenderPass({ colorAttachments: [], depthStencilAttachment }).end();
  });
  expect([...(await texels(device, depth).read(Float32Array))]).toEqual(Array(6).fill(0.25));
});

test('an empty box copies nothing', async () => {
  using texture = image('r8uint', [4, 4]);
  const view = texels(device, texture, { origin: [4, 0] });
  copy([], view);
  fill(view, 0);
  expect([view.byteLength, await valuesOf(view)]).toEqual([0, []]);
});

test("recordInto puts a texel copy in order among the encoder's own commands", async () => {
  using texture = image('r8uint', [2, 1], { usage: COPYABLE | RENDER_ATTACHMENT });
  using result = makeUnique(device, Uint8Array, 4);
  {
    const encoder = device.createCommandEncoder();
    using policy = recordInto(device, encoder);
    copy([1, 2], texels(device, texture), policy);
    copy(texels(device, texture), result, policy);
    const view = texture.value.createView();
    const clear = { view, clearValue: [7, 0, 0, 0], loadOp: 'clear', storeOp: 'store' } as const;
    encoder.beginRenderPass({ colorAttachments: [clear] }).end();
    copy(texels(device, texture), result.add(2), policy);
    device.queue.submit([encoder.finish()]);
  }
  expect(await valuesOf(result)).toEqual([1, 2, 7, 7]);
});

test("under attach, copies to a handle are gathered, and the user's writeTexture does not overtake them", async () => {
  using _ = attach(device);
  using texture = image('r8uint', [2, 1]);
  using spy = spyOn(device);
  copy([1, 2], texels(device, texture));
  fill(texels(device, texture, { size: [1] }), Uint8Array.of(3));
  expect(spy.count('submit')).toBe(0);
  device.queue.writeTexture({ texture: texture.value, origin: [1] }, Uint8Array.of(4), {}, [1]);
  expect(await valuesOf(texels(device, texture))).toEqual([3, 4]);
});

test('under attach, a bare texture may be destroyed right after a copy', async () => {
  using _ = attach(device);
  using result = makeUnique(device, Uint8Array, 2);
  const texture = written('r8uint', [2, 1], Uint8Array.of(5, 6)).release();
  copy(texels(device, texture), result);
  texture.destroy();
  expect(await valuesOf(result)).toEqual([5, 6]);
});

test("a view ends with its handle's texture, but a read that has started resolves", async () => {
  const texture = written('r8uint', [2, 1], Uint8Array.of(5, 6));
  const view = texels(device, texture);
  const reading = valuesOf(view);
  texture.dispose();
  for (const call of [
    () => view.read(),
    () => view.width,
    () => fill(view, 0),
    () => texels(device, texture),
  ]) {
    expect(call).toThrow(failure('disposed', '"image"'));
  }
  expect(await reading).toEqual([5, 6]);
});

test('a destroyed texture does not read as zeros', async () => {
  const texture = image('r8uint', [2, 1]).release();
  texture.destroy();
  await expect(texels(device, texture).read()).rejects.toEqual(failure('gpu-error'));
  expect(lateErrors.splice(0)).toEqual([failure('gpu-error', 'Destroyed texture')]);
});

test('a read rejects if the submit that was to write the texture was lost', async () => {
  using texture = image('r8uint', [2, 1]);
  using dead = makeUnique(device, Uint32Array, 1);
  {
    using batch = new Batch(device);
    copy([1, 2], texels(device, texture), batch);
    fill(dead, 1, batch);
    dead.buffer.destroy();
  }
  await expect(texels(device, texture).read()).rejects.toEqual(failure('gpu-error'));
  await synchronize(device).catch(() => {});
  lateErrors.length = 0;
});

describe('what WebGPU forbids is refused at the call, and nothing is recorded', () => {
  let full;
  beforeAll(
    async () => (full = await strictDevice({ requiredFeatures: ['texture-compression-bc'] })),
  );
  afterAll(() => full.dispose());

  const view = (texture, options?) => texels(full, texture, options);
  const rgba = ['rgba8unorm', [8, 8], { mipLevelCount: 2 }];
  const bc = ['bc1-rgba-unorm', [8, 8], { mipLevelCount: 3 }];
  const viewed = (options) => (texture) => view(texture, options);

  test.each<[string, any[], (texture) => unknown, string, string]>([
    ['a level past the last', rgba, viewed({ mipLevel: 2 }), 'range', 'mipLevel'],
    [
      'a box that leaves its level',
      rgba,
      viewed({ mipLevel: 1, size: [5, 1] }),
      'range',
      'size in x',
    ],
    ['a layer past the last', rgba, viewed({ origin: [0, 0, 2] }), 'range', 'origin in z'],
    ['a negative origin', rgba, viewed({ origin: [-1] }), 'range', 'origin in x'],
    ['a size with no width', rgba, viewed({ size: {} }), 'usage', 'size in x'],
    ['a size of four numbers', rgba, viewed({ size: [1, 1, 1, 1] }), 'range', 'three numbers'],
    [
      'an aspect that the format lacks',
      rgba,
      viewed({ aspect: 'depth-only' }),
      'usage',
      'no depth aspect',
    ],
    ['an unknown aspect', rgba, viewed({ aspect: 'red' }), 'usage', 'the aspect'],
    ['too few bytes', rgba, (t) => copy(new Uint8Array(255), view(t)), 'range', 'has to fill'],
    ['too many bytes', rgba, (t) => copy(new Float32Array(65), view(t)), 'range', '260 bytes'],
    ['too small a destination', rgba, (t) => copy(view(t), new Uint8Array(255)), 'range', '255'],
    ['a texel of another size', rgba, (t) => fill(view(t), Uint8Array.of(1)), 'range', 'has 4'],
    ['a number as a texel', rgba, (t) => fill(view(t), 1 as 0), 'usage', 'the texel'],
    [
      'a part of an element',
      ['r8uint', [3, 1]],
      (t) => view(t).read(Uint16Array),
      'range',
      'whole number',
    ],
    [
      'a missing COPY_SRC',
      ['r8uint', [1, 1], { usage: 2 }],
      (t) => view(t).read(),
      'usage',
      'COPY_SRC',
    ],
    [
      'a missing COPY_DST',
      ['r8uint', [1, 1], { usage: 1 }],
      (t) => fill(view(t), 0),
      'usage',
      'COPY_DST',
    ],
    [
      'multisampling',
      ['r8unorm', [1, 1], { sampleCount: 4, usage: 0x11 }],
      (t) => view(t).read(),
      'usage',
      'multisampled',
    ],
    [
      'depth24plus',
      ['depth24plus', [1, 1]],
      (t) => view(t).read(),
      'usage',
      'cannot copy depth24plus',
    ],
    [
      'its depth beside stencil',
      ['depth24plus-stencil8', [1, 1]],
      (t) => viewed({ aspect: 'depth-only' })(t).read(),
      'usage',
      'depth24plus',
    ],
    [
      'two aspects at once',
      ['depth24plus-stencil8', [1, 1]],
      (t) => view(t).read(),
      'usage',
      'one aspect at a time',
    ],
    [
      'a write to depth32float',
      ['depth32float', [1, 1]],
      (t) => fill(view(t), 0),
      'usage',
      'only out of',
    ],
    [
      'a part of a depth layer',
      ['depth16unorm', [2, 2]],
      viewed({ size: [1, 2] }),
      'range',
      'whole layers',
    ],
    ['an origin inside a block', bc, viewed({ origin: [2, 0] }), 'range', 'blocks of 4 by 4'],
    ['a part of a block', bc, viewed({ mipLevel: 2, size: [2, 2] }), 'range', 'blocks of 4 by 4'],
    ['flipped blocks', bc, viewed({ flipY: true }), 'usage', 'cannot be flipped'],
    ["another device's handle", rgba, (t) => texels(device, t), 'usage', 'another device'],
    ['a texture view', rgba, (t) => view(t.value.createView()), 'usage', 'a GPUTexture'],
  ])('%s', (_, [format, size, rest], call, code, message) => {
    using texture = image(format, size, rest, full);
    using spy = spyOn(full);
    expect(() => call(texture)).toThrow(failure(code, message));
    expect(spy.log).toEqual([]);
  });

  test("another device's pointer", () => {
    using texture = image('r8uint', [4, 1], {}, full);
    using pointer = makeUnique(device, Uint8Array, 4);
    expect(() => copy(pointer, view(texture))).toThrow(failure('usage', 'device'));
    expect(() => copy(view(texture), pointer)).toThrow(failure('usage', 'device'));
  });

  test('a copy out of a compressed texture in compatibility mode', async () => {
    const requiredFeatures = ['texture-compression-bc'];
    using compatible = await strictDevice({ featureLevel: 'compatibility', requiredFeatures });
    using texture = image('bc1-rgba-unorm', [4, 4], {}, compatible);
    fill(texels(compatible, texture), 0);
    expect(() => texels(compatible, texture).read()).toThrow(
      failure('usage', 'compatibility mode'),
    );
    await synchronize(compatible);
  });
});
