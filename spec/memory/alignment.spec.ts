import { ArenaResource, Batch, BufferUsage, LimitResource, makeUnique, malloc } from 'gpu-ptr';
import { DeviceVector, free, PoolResource, texels, UniqueHandle } from 'gpu-ptr';
import { device, failure } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { KiB, spyOn } from '../support/wrappers.js';

const { VERTEX } = BufferUsage;

test('blocks of an arena with alignment 20 are one vertex buffer, drawn through baseVertex', async () => {
  using arena = new ArenaResource(device, { slabBytes: 64 * KiB });
  /** A triangle of one colour that covers the column from `left` to `left + 2/3`, and all to its right. */
  const mesh = (left: number, colour: number[]) => {
    const corners = [
      [left, -1],
      [left + 9, -1],
      [left, 9],
    ];
    const vertices = Float32Array.from(corners.flatMap((corner) => [...corner, ...colour]));
    return makeUnique(arena, vertices, { usage: VERTEX, alignment: 20 });
  };
  using red = mesh(-1, [1, 0, 0]);
  using _between = makeUnique(arena, Uint8Array, 7, { usage: VERTEX });
  using green = mesh(-1 / 3, [0, 1, 0]);
  using blue = mesh(1 / 3, [0, 0, 1]);
  using indices = makeUnique(device, Uint32Array.of(0, 1, 2), { usage: BufferUsage.INDEX });
  const module = device.createShaderModule({
    code: `
      struct Varyings { @builtin(position) at: vec4f, @location(0) colour: vec3f }
      @vertex fn place(@location(0) at: vec2f, @location(1) colour: vec3f) -> Varyings {
        return Varyings(vec4f(at, 0, 1), colour);
      }
      @fragment fn shade(in: Varyings) -> @location(0) vec4f { return vec4f(in.colour, 1); }`,
  });
  const attributes: GPUVertexAttribute[] = [
    { shaderLocation: 0, offset: 0, format: 'float32x2' },
    { shaderLocation: 1, offset: 8, format: 'float32x3' },
  ];
  const format = 'rgba8unorm';
  const pipeline = device.createRenderPipeline({
    layout: 'auto',
    vertex: { module, buffers: [{ arrayStride: 20, attributes }] },
    fragment: { module, targets: [{ format }] },
  });
  using target = UniqueHandle.adopt(
    device,
    device.createTexture({ size: [3, 1], format, usage: 0x11 }),
  );
  using batch = new Batch(device);
  batch.encode((encoder) => {
    const view = target.value.createView();
    const pass = encoder.beginRenderPass({
      colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }],
    });
    pass.setPipeline(pipeline);
    pass.setVertexBuffer(0, red.buffer);
    pass.setIndexBuffer(indices.buffer, 'uint32');
    for (const { byteOffset } of [red, green, blue]) pass.drawIndexed(3, 1, 0, byteOffset / 20);
    pass.end();
  });
  expect([...(await texels(device, target).read())]).toEqual([
    255, 0, 0, 255, 0, 255, 0, 255, 0, 0, 255, 255,
  ]);
});

test.each<[string, (arena) => any]>([
  ['an arena', (arena) => arena],
  ['a pool on an arena', (arena) => new PoolResource(arena)],
  ['a budget on an arena', (arena) => new LimitResource(arena, { maxBytes: 2 ** 30 })],
  ['an arena on an arena', (arena) => new ArenaResource(arena, { slabBytes: 4 * KiB })],
])('random blocks of %s are aligned as asked, and never overlap', (_, stack) => {
  using arena = new ArenaResource(device, { slabBytes: 64 * KiB });
  using source = stack(arena);
  const dice = new Dice(1);
  const live = [];
  const forBinding = device.limits.minStorageBufferOffsetAlignment;
  for (let step = 0; step < 2000; step++) {
    if (live.length > 50) live.splice(dice.below(live.length), 1)[0].dispose();
    const alignment = dice.pick([undefined, 4, 12, 20, 36, 1024]);
    const block = makeUnique(source, Uint8Array, 1 + dice.size(2000), {
      alignment,
      uninitialized: true,
    });
    const { buffer, byteOffset, length } = block;
    const overlaps = (other) =>
      other.buffer === buffer &&
      other.byteOffset < byteOffset + length &&
      byteOffset < other.byteOffset + other.length;
    expect([byteOffset % (alignment ?? forBinding), live.some(overlaps)]).toEqual([0, false]);
    live.push(block);
  }
  for (const block of live) block.dispose();
});

test('malloc and every block of a vector take an alignment too', () => {
  using arena = new ArenaResource(device, { slabBytes: 64 * KiB });
  using _first = makeUnique(arena, Uint8Array, 4);
  const bytes = malloc(arena, 8, { alignment: 28 });
  using vector = new DeviceVector(arena, Float32Array, { alignment: 28 });
  vector.resize(50);
  expect([bytes.byteOffset % 28, vector.byteOffset % 28, vector.byteOffset > 0]).toEqual([
    0,
    0,
    true,
  ]);
  free(bytes);
});

test.each([0, 6, -4, 1.5])('an alignment of %d is refused', (alignment) => {
  using arena = new ArenaResource(device, { slabBytes: KiB });
  expect(() => makeUnique(arena, Uint8Array, 4, { alignment })).toThrow(
    failure('range', 'alignment'),
  );
  expect(arena.stats.reservedBytes).toBe(0);
});

test('what an arena has reserved, and what largestFreeBytes promises, needs no new slab', () => {
  using arena = new ArenaResource(device, { slabBytes: 4 * KiB });
  expect(arena.largestFreeBytes).toBe(0);
  arena.reserve(10 * KiB, { usage: VERTEX });
  expect(arena.largestFreeBytes).toBeGreaterThanOrEqual(10 * KiB);
  using spy = spyOn(device);
  const options = { usage: VERTEX, uninitialized: true };
  arena.reserve(KiB, { usage: VERTEX });
  using _first = makeUnique(arena, Uint8Array, 1000, options);
  using _rest = makeUnique(arena, Uint8Array, arena.largestFreeBytes, options);
  expect([spy.count('createBuffer'), arena.largestFreeBytes]).toEqual([0, 0]);
});
