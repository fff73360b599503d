import { Batch, copy, deviceSystem, ExecutionPolicy, fill, makeUnique } from 'gpu-ptr';
import { PoolResource, recordInto } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf, words } from '../support/device.js';
import { spyOn } from '../support/wrappers.js';

/** Each runs `record` under its policy, submits, and ends the scope. */
const POLICIES = {
  Batch(record) {
    using batch = new Batch(device);
    record(batch);
  },
  recordInto(record) {
    const encoder = device.createCommandEncoder();
    using policy = recordInto(device, encoder);
    record(policy);
    device.queue.submit([encoder.finish()]);
  },
};

describe.each(Object.entries(POLICIES))('under %s', (_, under) => {
  test('a source that is disposed is destroyed once, after the submit', async () => {
    using spy = spyOn(device);
    const a = words(1, 2, 3, 4);
    using b = words(0, 0, 0, 0);
    spy.log.length = 0;
    under((policy) => {
      copy(a, b, policy);
      a.dispose();
    });
    expect(spy.log.filter((call) => /submit|destroy/.test(call))).toEqual(['submit', 'destroy']);
    expect(await valuesOf(b)).toEqual([1, 2, 3, 4]);
  });

  test('uploads keep their place among copies', async () => {
    using a = words(0);
    using b = words(0);
    using c = words(0);
    under((policy) => {
      copy([1], a, policy);
      copy(a, b, policy);
      copy([2], a, policy);
      copy(a, c, policy);
    });
    expect([await valuesOf(b), await valuesOf(c)]).toEqual([[1], [2]]);
  });

  test('pooled memory that is taken again does not disturb the work on it', async () => {
    using pool = new PoolResource(device);
    const a = makeUnique(pool, Uint32Array.of(1));
    using b = words(0);
    using d = words();
    under((policy) => {
      copy(a, b, policy);
      a.dispose();
      d.assign(makeUnique(pool, Uint32Array.of(9), { policy }));
    });
    expect([await valuesOf(b), await valuesOf(d)]).toEqual([[1], [9]]);
  });

  test('reused memory is zeroed', async () => {
    using pool = new PoolResource(device);
    const first = makeUnique(pool, Uint32Array, 64);
    const { buffer } = first;
    using second = words();
    under((policy) => {
      fill(first, 0xdeadbeef, policy);
      first.dispose();
    });
    under((policy) => {
      second.assign(makeUnique(pool, Uint32Array, 64, { policy }));
      copy([1, 2, 3], second, policy);
    });
    expect(second.buffer).toBe(buffer);
    expect(await valuesOf(second)).toEqual([1, 2, 3, ...Array(61).fill(0)]);
  });

  test('a pool with a 4 MiB cache keeps 4 MiB of eight, and none after trim', () => {
    using pool = new PoolResource(device, { maxCachedBytes: 4 << 20 });
    using spy = spyOn(device);
    under((policy) => {
      const options = { policy, label: 'pooled' };
      const owners = Array.from({ length: 8 }, () =>
        makeUnique(pool, Uint8Array, 1 << 20, options),
      );
      owners.forEach((owner) => owner.dispose());
    });
    expect([pool.stats.reservedBytes, spy.liveBytes('pooled')]).toEqual([4 << 20, 4 << 20]);
    pool.trim();
    expect([pool.stats.reservedBytes, spy.liveBytes('pooled')]).toEqual([0, 0]);
  });

  test('uploads of many pages all arrive', async () => {
    const pieces = [5, 20_000, 3, 1_200_000, 7, 16_384].map((n) => new Uint32Array(n).fill(n));
    const owners = pieces.map(({ length }) => makeUnique(device, Uint32Array, length));
    under((policy) => pieces.forEach((piece, at) => copy(piece, owners[at], policy)));
    for (const [at, piece] of pieces.entries()) {
      using owner = owners[at];
      expect(Buffer.from((await owner.read()).buffer).equals(Buffer.from(piece.buffer))).toBe(true);
    }
  });

  test('a late deleter that throws, disposes or copies disturbs nothing', async () => {
    const order = [];
    using out = words(0, 0);
    const bystander = words(5);
    const owner = (name, action) =>
      makeUnique(device, Uint32Array.of(7), {
        deleter(buffer) {
          order.push(name);
          buffer.destroy();
          action();
        },
      });
    const owners = [
      owner('throws', () => JSON.parse('')),
      owner('copies', () => copy(bystander, out.add(1))),
      owner('disposes', () => bystander.dispose()),
    ];
    under((policy) => {
      owners.forEach((each) => copy(each, out, policy));
      owners.forEach((each) => each.dispose());
      expect(order).toEqual([]);
    });
    expect([order, await valuesOf(out)]).toEqual([
      ['throws', 'copies', 'disposes'],
      [7, 5],
    ]);
    expect(lateErrors.splice(0)).toEqual([expect.objectContaining({ name: 'SyntaxError' })]);
  });

  test('the policy is refused after its scope, and on another device', async () => {
    using other = await strictDevice();
    using foreign = makeUnique(other, Uint32Array, 1);
    using owner = words(0);
    let kept;
    under((policy) => {
      kept = policy;
      expect([policy.system, policy instanceof ExecutionPolicy]).toEqual([deviceSystem, true]);
      expect(() => fill(foreign, 1, policy)).toThrow(failure('usage', 'another device'));
      fill(new Uint8Array(1), 1, policy);
    });
    using next = new Batch(device);
    copy([1], owner, next);
    using spy = spyOn(device);
    kept.dispose();
    expect(() => copy([2], owner, kept)).toThrow(failure('disposed', 'scope has ended'));
    expect(spy.log).toEqual([]);
  });
});

test('ExecutionPolicy is sealed', () => {
  class Custom extends (ExecutionPolicy as any) {
    constructor() {
      super(device);
    }
  }
  expect(() => new Custom()).toThrow(failure('usage', 'sealed'));
});
