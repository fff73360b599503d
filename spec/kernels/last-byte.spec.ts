import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makeUnique } from 'gpu-ptr';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { assertSameBytes } from '../support/bytes.js';
import { script } from '../support/child.js';
import { device } from '../support/device.js';
import { Dice } from '../support/dice.js';

const LONG = Math.max(THRESHOLDS.longCopy, THRESHOLDS.range);
const LENGTHS = Array.from({ length: 17 }, (_, tail) => LONG + tail);

/** No byte is 0 or 255, which is what a lost one would read as. */
const dataOf = (length: number) => new Dice(length).bytes(length).map((byte) => (byte | 1) & 0x7f);

test.each(LENGTHS)('all %i bytes of a long run survive a round trip', async (length) => {
  const bytes = dataOf(length);
  using pointer = makeUnique(device, bytes);
  assertSameBytes(await pointer.read(), bytes);
});

test('`npm start` gives back a long file of every length modulo 16', () => {
  const folder = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
  try {
    const files = LENGTHS.slice(1).map((length) => {
      const [path, data] = [join(folder, `${length}`), dataOf(length)];
      writeFileSync(path, data);
      return { path, sum: createHash('sha256').update(data).digest('hex') };
    });
    const output = script(
      'spec/kernels/fixtures/round-trips.mts',
      ...files.map(({ path }) => path),
    );
    expect(output.match(/(?<=SHA-256 out +)\w+/g)).toEqual(files.map(({ sum }) => sum));
  } finally {
    rmSync(folder, { recursive: true });
  }
});
