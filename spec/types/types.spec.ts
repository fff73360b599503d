import { node } from '../support/child.js';

function compile(file: string) {
  const flags = '--ignoreConfig --noEmit --strict --target es2022 --module node16'.split(' ');
  return node([require.resolve('typescript/bin/tsc'), ...flags, `spec/types/${file}`]);
}

test('the published types accept each right use and refuse each wrong one', () => {
  expect(compile('usage.mts')).toMatchObject({ status: 0, output: '' });
});

test('the error for two element types in copy is short, and a line names both and convert', () => {
  const errors = compile('messages.mts')
    .output.trim()
    .split(/\n(?! )/);
  const remedy = expect.stringContaining('cannot copy Uint8Array to Float32Array: use convert()');
  expect(
    errors.map((error) => error.split('\n')).map((lines) => [lines.length, lines.at(-1)]),
  ).toEqual(Array(3).fill([4, remedy]));
});
