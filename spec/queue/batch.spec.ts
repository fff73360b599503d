import { ArenaResource, Batch, copy, fill, makeUnique, PoolResource, synchronize } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device, failure, strictDevice, valuesOf, words } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { doubler, submit } from '../support/shaders.js';
import { KiB, MiB, NO_IMMEDIATES, shrink, spyOn, TINY_LIMITS, wrap } from '../support/wrappers.js';

test("with no policy, the user's next submit sees the result", async () => {
  using owner = words(0);
  const double = doubler(device, owner);
  fill(owner, 4);
  submit(device, double);
  expect(await valuesOf(owner)).toEqual([8]);
});

test.each<[string, (batch: Batch, owner) => unknown]>([
  ['submit', (batch) => batch.submit()],
  ['synchronize', (batch) => batch.synchronize()],
  ['the end of its scope', (batch) => batch.dispose()],
  ["the device's synchronize", () => synchronize(device)],
  ['a read', (_, owner) => owner.read()],
  ['a call without a policy', (_, owner) => fill(owner.add(1), 1)],
  ["a submit of the user's", () => device.queue.submit([device.createCommandEncoder().finish()])],
  [
    'a write to what it uses',
    (_, owner) => device.queue.writeBuffer(owner.buffer, 0, new Uint32Array(1)),
  ],
])('a batch is submitted by %s, and not before', async (_, trigger) => {
  using owner = words(0);
  using batch = new Batch(device);
  using spy = spyOn(device);
  fill(owner, 1, batch);
  makeUnique(device, Uint8Array, 4).dispose();
  expect(spy.count('submit')).toBe(0);
  const done = trigger(batch, owner);
  expect(spy.count('submit')).toBeGreaterThan(0);
  await done;
});

test('synchronize waits for the GPU, and an empty batch submits nothing', async () => {
  using spy = spyOn(device);
  const late = (done) => done().then(() => new Promise((go) => setTimeout(go, 5)));
  using waits = wrap(device.queue, 'onSubmittedWorkDone', (done) =>
    late(done).then(() => spy.log.push('done')),
  );
  using batch = new Batch(device);
  await batch.synchronize();
  expect(spy.log).toEqual(['done']);
  batch.dispose();
  for (const call of [
    () => batch.submit(),
    () => batch.synchronize(),
    () => batch.encode(() => {}),
  ]) {
    expect(call).toThrow(failure('disposed'));
  }
});

test('operations share a pass, a submit and bind groups', () => {
  using a = makeUnique(device, Uint32Array, 64);
  using b = makeUnique(device, Uint32Array, 64);
  using spy = spyOn(device);
  {
    using batch = new Batch(device);
    for (let turn = 0; turn < 10; turn++) {
      fill(a, turn, batch);
      copy(a, b, batch);
    }
  }
  expect(['beginComputePass', 'submit', 'createBindGroup'].map(spy.count)).toEqual([1, 1, 2]);
});

test.each<[string, (a, b, at: number, batch) => void]>([
  ['copies', (a, b, at, batch) => copy(a.subarray(at, at + 1), b.add(99 - at), batch)],
  ['uploads', (_, b, at, batch) => copy([at], b.add(99 - at), batch)],
  ['fills', (_, b, at, batch) => b.at(99 - at).set(at, batch)],
])('a hundred scattered %s are one dispatch, also inside one arena slab', async (_, record) => {
  using arena = new ArenaResource(device, { slabBytes: 4 * KiB });
  const counting = Uint32Array.from({ length: 100 }, (_, at) => at);
  for (const source of [device, arena]) {
    using a = makeUnique(source, counting);
    using b = makeUnique(source, Uint32Array, 100);
    using spy = spyOn(device);
    using batch = new Batch(device);
    counting.forEach((at) => record(a, b, at, batch));
    batch.submit();
    expect(spy.count('dispatchWorkgroups')).toBe(1);
    expect(await b.read()).toEqual(counting.toReversed());
  }
});

test.each([
  ['default limits', {}],
  ['tiny limits', TINY_LIMITS],
  ['no immediates', NO_IMMEDIATES],
])('merged neighbours that share words run as if in order, with %s', async (_, limits) => {
  using limited = shrink(await strictDevice(), limits);
  const dice = new Dice(1);
  const models = [dice.bytes(3001), dice.bytes(3001)];
  using a = makeUnique(limited, models[0]);
  using b = makeUnique(limited, models[1]);
  using batch = new Batch(limited);
  for (let run = 0; run < 40; run++) {
    const [kind, from, most] = [dice.below(3), dice.below(2), dice.pick([3, 40, 700])];
    for (let turn = 0; turn < 60; turn++) {
      const length = dice.below(most);
      const [start, to] = [dice.below(3002 - length), dice.below(3002 - length)];
      const piece =
        kind === 0 ? new Uint8Array(length).fill(turn) : models[from].slice(start, start + length);
      if (kind === 0) fill(a.subarray(to, to + length), turn, batch);
      else
        copy(kind === 1 ? piece : [a, b][from].subarray(start, start + length), a.add(to), batch);
      models[0].set(piece, to);
    }
    assertSameBytes(await a.read(), models[0]);
  }
});

test('a copy that follows its like is checked like any other', () => {
  using a = words(1, 2);
  using b = words(0, 0);
  using batch = new Batch(device);
  for (const source of [a, Uint32Array.of(1, 2)]) {
    copy(source, b, batch);
    expect(() => copy(source, b.add(1), batch)).toThrow(failure('range'));
    expect(() => copy(source, b, {} as any)).toThrow(failure('usage'));
    const inside = jest.fn(() => {
      expect(() => copy(source, b, batch)).toThrow(failure('usage', 'encode()'));
    });
    batch.encode(inside);
    expect(inside).toHaveBeenCalledTimes(1);
  }
});

test('a batch reuses the memory that is freed during it', () => {
  using pool = new PoolResource(device);
  using out = makeUnique(device, Uint32Array, 4);
  using spy = spyOn(device);
  using policy = new Batch(device);
  for (let turn = 0; turn < 5; turn++) {
    using temporary = makeUnique(pool, Uint32Array, 4, { policy });
    copy(temporary, out, policy);
  }
  expect(spy.log).toEqual(['createBuffer']);
});

test.each<[string, number, (owner, turn: number, batch) => void]>([
  ['commands', 4096, (owner, _, batch) => fill(owner.strided(MiB / 2), 1, batch)],
  [
    'operations',
    8192,
    (owner, turn, batch) => fill(owner.subarray(4 * turn, 4 * turn + 1), 1, batch),
  ],
  ['uploaded bytes', 32, (owner, _, batch) => copy(new Uint8Array(64 * KiB), owner, batch)],
  [
    'held bytes',
    128,
    (owner, turn, batch) => {
      using held = makeUnique(device, Uint8Array, 2 * MiB);
      copy(held.subarray(0, 1), owner.add(4 * turn), batch);
    },
  ],
  ['long fills', 64, (owner, _, batch) => fill(owner.subarray(0, 2 * MiB), 1, batch)],
  ['shorter fills', 128, (owner, _, batch) => fill(owner.subarray(0, MiB / 2), 1, batch)],
])('a batch that is full of %s is submitted', async (_, count, record) => {
  using owner = makeUnique(device, Uint8Array, 4 * MiB);
  await owner.ready();
  using batch = new Batch(device);
  let submits = 0;
  using counting = wrap(
    device.queue,
    'submit',
    (original, buffers) => (submits++, original(buffers)),
  );
  for (let turn = 0; turn < count - 1; turn++) record(owner, turn, batch);
  expect(submits).toBe(0);
  record(owner, count - 1, batch);
  expect(submits).toBe(1);
});

describe('encode', () => {
  test("puts the user's passes in the batch's order", async () => {
    using owner = words(0, 0);
    using batch = new Batch(device);
    const double = doubler(device, owner);
    fill(owner, 3, batch);
    batch.encode(double);
    batch.encode(double);
    fill(owner.add(1), 1, batch);
    batch.encode(double);
    expect(await valuesOf(owner)).toEqual([24, 2]);
  });

  test('drops only its own passes when the callback throws or is asynchronous', async () => {
    using owner = words(0);
    using batch = new Batch(device);
    const double = doubler(device, owner);
    fill(owner, 3, batch);
    const throwing = (encoder) => {
      double(encoder);
      encoder.beginComputePass();
      throw new Error('mine');
    };
    expect(() => batch.encode(throwing)).toThrow('mine');
    expect(() => batch.encode(async (encoder) => double(encoder))).toThrow(
      failure('usage', 'synchronous'),
    );
    expect(await valuesOf(owner)).toEqual([3]);
  });

  test('may dispose what its passes use, even as the first work of a batch', async () => {
    using spy = spyOn(device);
    using batch = new Batch(device);
    batch.encode((encoder) => {
      using temporary = makeUnique(device, Uint32Array, 1);
      doubler(device, temporary)(encoder);
    });
    expect(spy.count('destroy')).toBe(0);
    await batch.synchronize();
    expect(spy.count('destroy')).toBe(1);
  });

  test('frees what a throwing callback disposed, with no submit', () => {
    using spy = spyOn(device);
    using batch = new Batch(device);
    const throwing = () => {
      using temporary = makeUnique(device, Uint32Array, 1);
      throw new Error('mine');
    };
    expect(() => batch.encode(throwing)).toThrow('mine');
    batch.submit();
    expect([spy.count('destroy'), spy.count('submit')]).toEqual([1, 0]);
  });

  test('may not copy, fill, read or submit, and a refused allocation makes nothing', () => {
    using owner = words(0);
    using pool = new PoolResource(device);
    using policy = new Batch(device);
    using spy = spyOn(device);
    const calls = [
      () => fill(owner, 1),
      () => copy([1], owner, policy),
      () => owner.read(),
      () => policy.submit(),
      () => policy.dispose(),
      () => policy.encode(() => {}),
      () => words(1),
      () => makeUnique(pool, Uint8Array, 4, { policy }),
    ];
    const inside = jest.fn(() => {
      for (const call of calls) expect(call).toThrow(failure('usage', 'encode()'));
      expect(spy.count('createBuffer')).toBe(0);
      makeUnique(pool, Uint8Array, 4, { policy, uninitialized: true }).dispose();
      makeUnique(device, Uint8Array.of(1), { staging: 'upload' }).dispose();
    });
    policy.encode(inside);
    expect(inside).toHaveBeenCalledTimes(1);
    policy.submit();
  });
});

test('work that a late deleter records is submitted too', () => {
  using out = words(0);
  using batch = new Batch(device);
  const deleter = (buffer) => {
    buffer.destroy();
    fill(out, 2, batch);
  };
  makeUnique(device, Uint8Array.of(1), { deleter, policy: batch }).dispose();
  using spy = spyOn(device);
  batch.submit();
  expect(spy.count('submit')).toBe(2);
});

test("a late deleter cannot free an operation's operands under it", async () => {
  using out = words(0);
  const source = words(7);
  using batch = new Batch(device);
  const deleter = (buffer) => [buffer.destroy(), source.dispose()];
  makeUnique(device, Uint8Array.of(1), { deleter, policy: batch }).dispose();
  copy(source, out);
  expect([source.empty, await valuesOf(out)]).toEqual([true, [7]]);
});

test('dispatches of one kernel on the same buffers set its pipeline once', () => {
  using from = makeUnique(device, Uint8Array, 1 << 17);
  using to = makeUnique(device, Uint8Array, 1 << 17);
  using spy = spyOn(device);
  using batch = new Batch(device);
  for (let turn = 0; turn < 3; turn++) copy(from, to, batch);
  batch.submit();
  expect(['dispatchWorkgroups', 'setPipeline'].map(spy.count)).toEqual([3, 1]);
});
