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

describe('the model', () => {
  function safetensors(header: unknown, ...data: number[]) {
    const json = Buffer.from(typeof header === 'string' ? header : JSON.stringify(header));
    const length = new Uint8Array(BigUint64Array.of(BigInt(json.length)).buffer);
    return Buffer.concat([length, json, Uint8Array.from(data)]);
  }
  const tensor = (dtype, shape, ...data_offsets) => ({ dtype, shape, data_offsets });

  function given(file: Uint8Array | null) {
    const folder = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
    if (file) writeFileSync(join(folder, 'a file'), file);
    const result = node([
      '--import',
      'tsx',
      'docs/examples/model/main.mts',
      join(folder, 'a file'),
    ]);
    rmSync(folder, { recursive: true });
    return result;
  }

  test('loads its own file, and decodes under its budget as the CPU does', () => {
    const output = example('model/main');
    expect(new Set(output.match(/\w+(?=\[)/g))).toEqual(new Set(['U8', 'F32', 'F16', 'BF16']));
    const tokens = /^Tokens: (.*)/m.exec(output)[1].split(' ');
    expect([tokens.length, new Set(tokens).size > 5]).toEqual([41, true]);
    expect(Number(/match the CPU's to within (.*)\./.exec(output)[1])).toBeLessThan(1e-3);
  });

  test("lists a user's file in the order of its bytes, and its names stay text", () => {
    const header = {
      __metadata__: { format: 'pt' },
      '\x1b[2J\x9b\n\u202e': tensor('BF16', [], 7, 9),
      halves: tensor('F16', [1, 2], 3, 7),
      none: tensor('F32', [0], 3, 3),
      ids: tensor('I8', [3], 0, 3),
      constructor: tensor('F32', [1], 9, 13),
    };
    const data = [7, 7, 7, 0x00, 0x3c, 0x00, 0xc1, 0x40, 0x40, 0, 0, 0, 0x3f];
    const { status, stdout } = given(safetensors(header, ...data));
    expect([status, ...stdout.trim().replace(/ +/g, ' ').split('\n')]).toEqual([
      0,
      'ids I8[3] not loaded',
      'none F32[0] ',
      'halves F16[1, 2] 1 -2.5',
      String.raw`\u{1b}[2J\u{9b}\u{a}\u{202e} BF16[] 3`,
      'constructor F32[1] 0.5',
    ]);
  });

  const [a, b] = [tensor('F16', [2], 0, 4), tensor('F16', [2], 4, 8)];
  test.each<[string, Uint8Array | null, RegExp]>([
    ['is missing', null, /ENOENT/],
    ['is of another format', Buffer.from('GGUF\x03\0\0\0'), /does not start as/],
    ['has no JSON', safetensors('\x1b[2J'), /JSON/],
    ['is cut short', safetensors({ a, '\x9b': b }, 0, 0, 0, 0, 0), /ended .*9b.*1 of 4 bytes/],
    ['has a wrong shape', safetensors({ a: { ...a, shape: [2 ** 40] } }), /"a" do not fit/],
    ['has tensors that overlap', safetensors({ a, b: a }, 0, 0, 0, 0), /"b" overlaps/],
  ])('says what is wrong with a file that %s, and leaks nothing', (_, file, reason) => {
    const { status, stdout, stderr } = given(file);
    const lines = stderr.split('\n').filter((line) => line && !line.includes('found no GPU'));
    expect([status, stdout, lines]).toEqual([1, '', [expect.stringMatching(reason)]]);
    expect(lines[0]).toMatch(/^Cannot load .*a file as safetensors\. \P{C}*$/u);
  });
});

test("the default deleter leaves another library with a dead buffer, and a view's offset is lost", () => {
  expect(JSON.parse(script('spec/owners/fixtures/default-deleter.mts'))).toEqual({
    offsets: [1, 1],
    typeGpu: [false, true],
    tfjs: true,
  });
});
