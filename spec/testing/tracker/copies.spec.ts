import { checkLeaks, trackMemory } from 'gpu-ptr/testing';
import { device, failure } from '../../support/device.js';
import { secondCopy } from '../findings.js';
import { leak } from '../litter.js';

const labels = (tracker) => tracker.live().map(({ label }) => label);

test.each(['all', 'one'])(
  "another copy's scratch and slabs are no leaks to a check of %s",
  async (which) => {
    const { makeUnique, ArenaResource } = secondCopy();
    const body = async () => {
      using owner = makeUnique(leak(new ArenaResource(device)), Uint32Array.of(7));
      return (await owner.read())[0];
    };
    expect(await checkLeaks(body, { device: which === 'all' ? 'all' : device })).toBe(7);
  },
);

test('a check of all devices finds the owners of a copy that loaded before or during it', async () => {
  const earlier = secondCopy();
  const body = () => {
    leak(earlier.makeUnique(device, Uint8Array, 4, { label: 'earlier' }));
    leak(secondCopy().makeUnique(device, Uint8Array, 8, { label: 'later' }));
  };
  await expect(checkLeaks(body, { device: 'all' })).rejects.toEqual(
    failure('leak', /^2 leaks, 12 bytes.*"later"\s+made at \S*copies\.spec\.ts/s),
  );
});

test('the checks of two copies see the same owners, and end in any order', () => {
  const copy = secondCopy();
  const bytes = (label) => copy.makeUnique(device, Uint8Array, 4, { label });
  const ours = trackMemory({ device: 'all' });
  using theirs = copy.trackMemory();
  bytes('freed').dispose();
  leak(bytes('first'));
  ours.dispose();
  leak(bytes('second'));
  expect([labels(ours), labels(theirs)]).toEqual([['first'], ['first', 'second']]);
  expect([ours.liveBytes, theirs.liveBytes]).toEqual([4, 8]);
});
