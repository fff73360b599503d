import { node } from '../support/child.js';

test('the published types accept each right use and refuse each wrong one', () => {
  const flags = '--ignoreConfig --noEmit --strict --target es2022 --module node16'.split(' ');
  const compiler = require.resolve('typescript/bin/tsc');
  expect(node([compiler, ...flags, 'spec/types/usage.mts'])).toMatchObject({
    status: 0,
    output: '',
  });
});
