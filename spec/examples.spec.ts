import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { node, script } from './support/child.js';

const example = (name, ...args) => script(`docs/examples/${name}.mts`, ...args);

test.each([0, 100_003])('the round trip of a %i-byte file gives its SHA-256 twice', (size) => {
  const folder = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
  const data = Buffer.alloc(size, 'not a multiple');
  writeFileSync(join(folder, 'a file'), data);
  const output = example('round-trip', join(folder, 'a file'));
  rmSync(folder, { recursive: true });
  expect(output.split(createHash('sha256').update(data).digest('hex'))).toHaveLength(3);
  expect(output).toContain('every buffer was freed');
});

test('the round trip names a file that it cannot read', () => {
  const result = node(['--import', 'tsx', 'docs/examples/round-trip.mts', 'missing']);
  expect(result).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^Cannot read .*missing/),
  });
});

test('the particles move for 10,000 frames in flat memory', () => {
  const frames = [...example('particles').matchAll(/x = (-?\d\.\d+); bytes: (.*)/g)];
  expect(new Set(frames.map(([, x]) => x)).size).toBeGreaterThan(3);
  expect(frames.map(([, , memory]) => memory)).toEqual(
    Array(5).fill('4096 live, 6144 at the peak, 2048 pooled'),
  );
});

test('TypeGPU gets its buffer back, and borrows one', () => {
  expect(example('typegpu').match(/[\d,]+$|true/gm)).toEqual(['1,2,9,9', 'true', '5,6', '5,6']);
});

test('tfjs gets its buffers back, and borrows one', () => {
  expect(example('tfjs').match(/[\d,]+$/gm)).toEqual(['1,4', '9,16', '0', '11', '5,6']);
});

test("the training loop's report shows its losses and its peak", () => {
  const folder = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
  example('memory-report', join(folder, 'memory.html'));
  const page = readFileSync(join(folder, 'memory.html'), 'utf8');
  rmSync(folder, { recursive: true });
  expect(page).toContain('18 MiB live, after a peak of 40 MiB.');
  expect(page).toMatch(/<td>12 MiB<\/td><td>12<\/td>.*memory-report\.mts:\d+.*loss 0/);
});

test('a mesh that fails half-way leaks nothing', () => {
  expect(example('mesh')).toMatch(/indices 0,1,2\nEach of its 2 allocations/);
});

test("the default deleter leaves another library with a dead buffer, and a view's offset is lost", () => {
  expect(JSON.parse(script('spec/owners/fixtures/default-deleter.mts'))).toEqual({
    offsets: [1, 1],
    typeGpu: [false, true],
    tfjs: true,
  });
});
