// What the command does with a browser is tried in spec/package/command.trial.ts.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { node, root } from '../support/child.js';

const cwd = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
const PAGE = `file://${cwd}/index.html`;
beforeAll(() => writeFileSync(join(cwd, 'step.mjs'), 'export const step = () => {};'));
afterAll(() => rmSync(cwd, { recursive: true }));

test.each([
  [[], 'Give one address'],
  [['index.html'], 'Give one address'],
  [['localhost:1234'], 'Write http://localhost:1234'],
  [[PAGE, '--html', 'out', '--json', './out'], 'name the same file'],
  [[PAGE, '--seconds', 'soon'], '--seconds is "soon"'],
  [[PAGE, '--fast'], "Unknown option '--fast'"],
  [[PAGE, '--step', 'none.mjs'], 'There is no file "none.mjs"'],
  [[PAGE, '--step', 'step.mjs'], 'needs a function as its default export'],
  [[PAGE, '--html', 'none/report.html'], 'no such file or directory'],
  [[PAGE], 'npm install --save-dev playwright'],
])('check %j exits with 2, and says why', (args, why) => {
  const env = { ...process.env, NODE_PATH: '' };
  expect(node([`${root}/dist/cjs/cli/main.js`, 'check', ...args], { cwd, env })).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(why),
  });
});
