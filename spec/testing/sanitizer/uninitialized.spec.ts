import { ArenaResource, Batch, copy, DeviceVector, dispatch, fill, free } from 'gpu-ptr';
import { makeTexture, makeUnique, malloc, PoolResource, recordInto, texels } from 'gpu-ptr';
import { device, valuesOf } from '../../support/device.js';
import { adder } from '../../support/drawing.js';
import { doubler, submit } from '../../support/shaders.js';
import { findingsOf, secondCopy } from '../findings.js';

const uninitialized = { uninitialized: true, label: 'scratch' };
const POISON = 0x7b7b7b7b;

test.each([
  ['a pool', () => new PoolResource(device), POISON],
  ['an arena', () => new ArenaResource(device), POISON],
  ['the device', () => null, 0],
])('a read of what nothing has written is found, from %s', async (_, open, value) => {
  const findings = await findingsOf(async () => {
    using resource = open();
    using words = makeUnique(resource ?? device, Uint32Array, 2, uninitialized); // makes
    copy(Uint32Array.of(1), words);
    expect(await valuesOf(words.subarray(0, 1))).toEqual([1]);
    const read = words.read(); // reads
    expect([...(await read)]).toEqual([1, value]);
  });
  expect(findings).toEqual([
    {
      kind: 'uninitialized',
      resource: 'buffer',
      label: 'scratch',
      count: 1,
      made: 'makes',
      used: 'reads',
    },
  ]);
});

test('the pattern is huge as a float too', () =>
  findingsOf(async () => {
    using pool = new PoolResource(device);
    using floats = makeUnique(pool, Float32Array, 1, uninitialized);
    expect((await floats.read())[0]).toBeGreaterThan(1e30);
  }));

test("a copy from malloc's memory is found, in another copy of the library too", async () => {
  for (const library of [{ malloc, free, copy, makeUnique }, secondCopy()]) {
    const findings = await findingsOf(() => {
      const from = library.malloc(device, Uint32Array, 4); // makes
      using to = library.makeUnique(device, Uint32Array, 4);
      library.copy(from, to); // copies
      library.free(from);
    });
    expect(findings).toMatchObject([{ kind: 'uninitialized', made: 'makes', used: 'copies' }]);
  }
});

test.each<[string, any]>([
  ['a fill', (words) => fill(words, 1)],
  [
    'writeBuffer',
    (words) => device.queue.writeBuffer(words.buffer, words.byteOffset, Uint32Array.of(1)),
  ],
  ["the program's own pass", (words) => submit(device, doubler(device, words))],
  [
    "the program's own clear",
    (words) => submit(device, (it) => it.clearBuffer(words.buffer, words.byteOffset, 4)),
  ],
  [
    'a dispatch',
    (words) => dispatch(device, adder(device).pipeline, [Uint32Array.of(1), words], 1),
  ],
])('%s could have written it', async (_, write) => {
  const findings = await findingsOf(async () => {
    using arena = new ArenaResource(device);
    using neighbour = makeUnique(arena, Uint32Array, 1, { ...uninitialized, label: 'neighbour' });
    using words = makeUnique(arena, Uint32Array, 1, uninitialized);
    write(words);
    await Promise.all([words.read(), neighbour.read()]);
  });
  expect(findings).toMatchObject([{ label: 'neighbour' }]);
});

test('a pass that can only read it has not written it', async () => {
  const findings = await findingsOf(async () => {
    const add = adder(device);
    using term = makeUnique(device, Uint32Array, 1, uninitialized);
    using sum = makeUnique(device, Uint32Array, 1, { uninitialized: true });
    submit(device, (encoder) => add.run(encoder, add.group(term, sum)));
    await Promise.all([term.read(), sum.read()]);
  });
  expect(findings).toMatchObject([{ label: 'scratch' }]);
});

test("a strided read skips the gaps, and a vector's growth its spare capacity", async () => {
  const findings = await findingsOf(async () => {
    using pool = new PoolResource(device);
    using words = makeUnique(pool, Uint32Array, 4, uninitialized);
    for (const at of [0, 2]) copy(Uint32Array.of(at), words.add(at));
    expect(await valuesOf(words.strided(2))).toEqual([0, 2]);
    using vector = new DeviceVector(pool, Uint32Array, { capacity: 2 });
    for (const value of [1, 2, 3]) vector.append([value]);
    vector.resize(100);
    expect((await valuesOf(vector)).slice(0, 5)).toEqual([1, 2, 3, 0, 0]);
  });
  expect(findings).toEqual([]);
});

test('the pattern never replaces what a program wrote, and refuses no call', async () => {
  const findings = await findingsOf(async () => {
    using pool = new PoolResource(device);
    const encoder = device.createCommandEncoder();
    const policy = recordInto(device, encoder);
    const pass = encoder.beginComputePass();
    using early = makeUnique(pool, Uint32Array, 1, { uninitialized: true, policy });
    pass.end();
    copy(Uint32Array.of(1), early);
    using sum = makeUnique(pool, Uint32Array, 2);
    for (const at of [0, 1]) {
      // The second is the first one's block again, which the encoder has yet to copy from.
      using temporary = makeUnique(pool, Uint32Array, 1, { uninitialized: true, policy });
      fill(temporary, at + 2, policy);
      copy(temporary, sum.add(at), policy);
    }
    policy.dispose();
    device.queue.submit([encoder.finish()]);
    using batch = new Batch(device);
    batch.encode(() => makeUnique(pool, Uint32Array, 1, uninitialized).dispose());
    expect([...(await valuesOf(early)), ...(await valuesOf(sum))]).toEqual([1, 2, 3]);
  });
  expect(findings).toEqual([]);
});

test("a pool's uninitialized texture has the pattern, and reading it is found until it is written", async () => {
  const findings = await findingsOf(async () => {
    using pool = new PoolResource(device);
    const descriptor = { label: 'target', size: [1], format: 'r8uint', usage: 3 } as const;
    using texture = makeTexture(pool, descriptor, { uninitialized: true });
    const read = texels(device, texture).read(); // reads
    expect([...(await read)]).toEqual([0x7b]);
    copy(Uint8Array.of(1), texels(device, texture));
    await texels(device, texture).read();
  });
  expect(findings).toMatchObject([
    { resource: 'texture', label: 'target', count: 1, used: 'reads' },
  ]);
});
