import { attach, Batch, fill, makeUnique, PoolResource, recordInto } from 'gpu-ptr';
import { ignoreLeak } from 'gpu-ptr/testing';
import { device, valuesOf, words } from '../support/device.js';
import { collect } from '../support/gc.js';
import { MiB, spyOn } from '../support/wrappers.js';

let warn, deleter;
beforeEach(() => {
  warn = jest.spyOn(console, 'warn').mockImplementation();
  deleter = jest.fn((buffer) => buffer.destroy());
});
afterEach(() => warn.mockRestore());

const batch = () => new Batch(device);
const scope = () => ignoreLeak(recordInto(device, device.createCommandEncoder()));

/** A function of its own, so that no frame or closure has the policy once it returns. */
function dropAfter(open, use) {
  use(open());
}

function fillAndDispose(policy) {
  for (let count = 0; count < 3; count++) {
    using owner = makeUnique(device, Uint32Array, 1, { deleter });
    fill(owner, 1, policy);
  }
}

describe.each([
  ['Batch', batch],
  ['recordInto', scope],
])('a dropped %s', (name, open) => {
  test('lets its frees go ahead once it is collected, with a warning', async () => {
    dropAfter(open, fillAndDispose);
    expect(deleter).toHaveBeenCalledTimes(0);
    await collect();
    expect(deleter).toHaveBeenCalledTimes(3);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(`${name}.* dropped.*using`)]]);
    makeUnique(device, Uint32Array, 1, { deleter }).dispose();
    expect(deleter).toHaveBeenCalledTimes(4);
  });

  test('holds nothing on an attached device either', async () => {
    using attachment = attach(device);
    dropAfter(open, fillAndDispose);
    await collect(5);
    expect(deleter).toHaveBeenCalledTimes(3);
  });

  test("gives a pool's blocks back, and leaves its destinations readable", async () => {
    using pool = new PoolResource(device);
    using kept = words(1);
    dropAfter(open, (policy) => {
      makeUnique(pool, Uint32Array.of(1), { policy }).dispose();
      fill(kept, 2, policy);
    });
    await collect();
    // A batch's work is submitted. Only the user could have submitted the encoder.
    expect([pool.stats.liveCount, await valuesOf(kept)]).toEqual([0, [name === 'Batch' ? 2 : 1]]);
  });

  test('is not taken for one that was ended, or that is still in use', async () => {
    dropAfter(open, (policy) => (fillAndDispose(policy), policy.dispose()));
    using inUse = open();
    fillAndDispose(inUse);
    await collect();
    expect([deleter.mock.calls.length, warn.mock.calls]).toEqual([3, []]);
  });
});

test("a dropped Batch's own passes are submitted", async () => {
  using kept = words(1);
  dropAfter(batch, (policy) => policy.encode((encoder) => encoder.clearBuffer(kept.buffer)));
  using spy = spyOn(device);
  await collect();
  expect([spy.count('submit'), warn.mock.calls.length, await valuesOf(kept)]).toEqual([1, 1, [0]]);
});

test("a dropped Batch with nothing pending is no fault, and submits no other's work", async () => {
  dropAfter(batch, (policy) => (fillAndDispose(policy), policy.submit()));
  using other = batch();
  fillAndDispose(other);
  await collect();
  expect([deleter.mock.calls.length, warn.mock.calls]).toEqual([3, []]);
});

test('a pool does not keep the buffer of a forgotten owner that it cannot take back', async () => {
  using pool = new PoolResource(device);
  // The user has seen the buffer, so a bind group may hold it. It is left to the collector.
  const forget = () => new WeakRef(ignoreLeak(makeUnique(pool, Uint8Array, MiB)).buffer);
  const buffer = forget();
  await collect(5);
  expect([warn.mock.calls.length, Boolean(buffer.deref())]).toEqual([1, false]);
});
