import { printable } from '../../lib/core/errors.js';

test('what could drive a terminal is spelled out, and JSON keeps its meaning', () => {
  const label = 'a\x1b[2J\x9b\r\x7f\u202eé';
  expect(printable(`${label}\n`)).toBe('a\\u001b[2J\\u009b\\u000d\\u007f\\u202eé\n');
  expect(JSON.parse(printable(JSON.stringify({ label }, null, 2)))).toEqual({ label });
});
