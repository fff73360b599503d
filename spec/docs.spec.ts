import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { node, root } from './support/child.js';
import { CONTEXT, pages, snippetsIn } from './support/snippets.js';

test('every snippet and example compiles', () => {
  const folder = join(root, '.snippets');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  writeFileSync(join(folder, 'context.d.ts'), CONTEXT);
  for (const { path, text } of pages) {
    snippetsIn(text).forEach((code, at) => {
      writeFileSync(join(folder, `${path.replace(/\W/g, '-')}-${at}.mts`), code);
    });
  }
  const written = readdirSync(folder).map((name) => join(folder, name));
  const listed = node([require.resolve('typescript/bin/tsc'), '-p', 'docs', '--listFilesOnly']);
  const result = node([require.resolve('typescript/bin/tsc'), '-p', 'docs']);
  rmSync(folder, { recursive: true });
  expect(written.length).toBeGreaterThan(pages.length);
  // The compiler says nothing when a pattern in `include` matches no file.
  expect(listed.stdout.split('\n')).toEqual(expect.arrayContaining(written));
  expect(result).toMatchObject({ status: 0, output: '' });
});

test('every link leads to a file', () => {
  const targets = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https:|#)([^)#]+)/g)].map(([, link]) =>
      join(root, dirname(path), link),
    ),
  );
  expect(targets.length).toBeGreaterThan(0);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});
