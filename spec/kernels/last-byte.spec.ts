import { makeUnique } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device } from '../support/device.js';
import { Dice } from '../support/dice.js';

test.each(Array.from({ length: 17 }, (_, tail) => 65_536 + tail))(
  'all %i bytes of a long run survive a round trip',
  async (length) => {
    const bytes = new Dice(length).bytes(length).map((byte) => byte | 1);
    using pointer = makeUnique(device, bytes);
    assertSameBytes(await pointer.read(), bytes);
  },
);
