import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { node, root } from './support/child.js';
import { comments, CONTEXT, fileNameOf, pages, snippetsIn } from './support/snippets.js';

test("every snippet of the docs and of the library's comments, and every example, compiles", () => {
  const folder = join(root, '.snippets');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  writeFileSync(join(folder, 'context.d.ts'), CONTEXT);
  for (const { path, text } of [...pages, ...comments]) {
    // The recipes import engines, so a package trial compiles them.
    if (path === 'docs/recipes.md') continue;
    snippetsIn(text).forEach((code, at) => {
      const name = fileNameOf(code) ?? `${path.replace(/\W/g, '-')}-${at}.mts`;
      writeFileSync(join(folder, name), code);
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

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = (file: string) =>
  [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file, and to a heading that it has', () => {
  const links = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, link, anchor]) => ({
      from: path,
      file: link ? join(root, dirname(path), link) : join(root, path),
      anchor,
    })),
  );
  expect(links.filter(({ anchor }) => anchor).length).toBeGreaterThan(0);
  const isBroken = ({ file, anchor }) =>
    !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  expect(links.filter(isBroken)).toEqual([]);
});
