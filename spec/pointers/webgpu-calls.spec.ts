// Each of these faults would abort the process, so the calls are made in a child.
import { node } from '../support/child.js';

function linesOf(fixture: string, ...args: string[]) {
  const { status, stdout, output } = node([`spec/pointers/fixtures/${fixture}`, ...args]);
  expect({ status, output }).toMatchObject({ status: 0 });
  return stdout.trim().split('\n');
}

test.each(['openDevice', 'attach'])(
  'with %s, each WebGPU call throws for a misaligned, empty, strided, disposed, freed or moved pointer',
  (guard) => {
    const results = Object.fromEntries(
      linesOf('webgpu-calls.mjs', guard).map((line) => line.split(': ')),
    );
    const needsBinding = 'range range range disposed disposed moved';
    const needsOffset = 'returned returned returned disposed disposed moved';
    const takesPointer = {
      createBindGroup: needsBinding,
      'createBindGroup, from an iterator': needsBinding,
      copyBufferToTexture: needsOffset,
      copyTextureToBuffer: needsOffset,
      'writeTexture, as the layout': needsOffset,
    };
    expect(results).toMatchObject(takesPointer);
    const others = Object.entries(results).filter(([call]) => !(call in takesPointer));
    expect(others.length).toBeGreaterThan(20);
    expect(others.filter(([, result]) => result.includes('returned'))).toEqual([]);
  },
);

test('openDevice refuses options that throw when they are read', () => {
  expect(linesOf('open-device.mjs')).toEqual(Array(12).fill('usage'));
});
