// Follows docs/tutorial.md block by block: it saves each file, runs each command, and looks for each
// line of a text block in what the command before it printed. There, `…` stands for the folder.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileNameOf, pages } from '../support/snippets.js';
import { TARBALL } from './project.js';

test('the tutorial works as written, from an empty folder', () => {
  const parent = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
  using _ = { [Symbol.dispose]: () => rmSync(parent, { recursive: true }) };
  const cwd = join(parent, 'tutorial');
  mkdirSync(cwd);

  const { text } = pages.find(({ path }) => path === 'docs/tutorial.md');
  const blocks = [...text.matchAll(/```(\w+)\n(.*?)```/gs)];
  expect(new Set(blocks.map(([, language]) => language))).toEqual(new Set(['sh', 'ts', 'text']));
  let printed = '';
  for (const [, language, block] of blocks) {
    if (language === 'ts') writeFileSync(join(cwd, fileNameOf(block)), block);
    if (language === 'text') {
      for (const line of block.trim().split('\n'))
        expect(printed).toContain(line.trim().replace('…', cwd));
    }
    if (language !== 'sh') continue;
    const commands = block.replace('install gpu-ptr', `install ${TARBALL}`);
    const { status, stdout, stderr } = spawnSync('bash', ['-ec', commands], {
      cwd,
      encoding: 'utf8',
    });
    printed = stdout + stderr;
    expect({ block, printed, fails: status !== 0 }).toEqual({
      block,
      printed,
      fails: block.includes('# This fails.'),
    });
  }
});
