import { readdirSync, readFileSync } from 'node:fs';
import { SourceMap, type SourceMapping } from 'node:module';
import { dirname, join } from 'node:path';
import { root } from '../support/child.js';
import { OLDEST_AND_NEWEST_NODE, Project } from './project.js';

/**
 * Saves the stack of an error that the library throws, and the stack of a leak. Nothing but the
 * library calls the function that leaks, so the report cannot fall back on hiding node_modules: it
 * has to recognize the library's own folder.
 */
const SAVE_STACKS = `async function saveStacks() {
  const device = await openDevice();
  let thrown;
  try {
    makeUnique(device, Uint8Array, -1);
  } catch (error) {
    thrown = error.stack;
  }
  const leaking = makeUnique.bind(null, device, Uint8Array, 4);
  const report = await new Promise((resolve) => {
    // V8 would follow a bare \`resolve\` back to this function, and add its frame to the stack.
    const settle = (outcome) => resolve(outcome);
    Promise.resolve(leaking).then(checkLeaks).then(settle, settle);
  });
  device.dispose();
  writeFileSync('stacks.json', JSON.stringify({ thrown, leaks: report.leaks }));
}
`;

const IMPORTS = `import { writeFileSync } from 'node:fs';
import { makeUnique } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { checkLeaks } from 'gpu-ptr/testing';
`;
const REQUIRES = IMPORTS.replace(/import (.*) from (.*);/g, 'const $1 = require($2);');

describe('the source maps of the packed package', () => {
  const project = new Project(['tsx@4', 'jest@30.5.2', 'vitest@4.1.12']);
  const installed = project.path('node_modules/gpu-ptr');
  const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

  test.each(['dist/cjs', 'dist/esm'])('lead from each file of %s to its TypeScript', (folder) => {
    const files = readdirSync(join(installed, folder), { recursive: true, encoding: 'utf8' });
    // A bundle is injected into a page as text, so nothing would read its map.
    const scripts = files.filter((file) => file.endsWith('.js') && !file.endsWith('.bundle.js'));
    expect(scripts).toContain('index.js');
    let thrown = 0;
    for (const script of scripts) {
      const file = join(installed, folder, script);
      const code = read(file);
      const map = JSON.parse(read(dirname(file), /^\/\/# sourceMappingURL=(.*)$/m.exec(code)[1]));
      const source = join('lib', script.replace(/\.js$/, '.ts'));
      expect(map.sources.map((path) => join(dirname(file), path))).toEqual([
        join(installed, source),
      ]);
      expect(read(installed, source)).toBe(read(root, source));

      // A step that rewrote the JavaScript after the compiler would leave the positions stale.
      const positions = new SourceMap(map);
      const original = read(installed, source).split('\n');
      for (const [line, text] of code.split('\n').entries()) {
        if (!/^\s+throw new /.test(text)) continue;
        const entry = positions.findEntry(line, text.indexOf('throw')) as SourceMapping;
        if (entry.generatedLine !== line) continue; // The compiler's own helpers have no source.
        expect(original[entry.originalLine].slice(entry.originalColumn)).toMatch(/^throw new /);
        thrown++;
      }
    }
    expect(thrown).toBeGreaterThan(0);
  });

  describe.each(OLDEST_AND_NEWEST_NODE)('on %s', (node) => {
    test.each([
      ['node --enable-source-maps', 'main.mjs', ['--enable-source-maps']],
      ['tsx', 'main.mts', ['--import', 'tsx']],
      ['Jest', 'jest.test.cjs', ['node_modules/jest/bin/jest.js']],
      ['Vitest', 'vitest.test.mjs', ['node_modules/vitest/vitest.mjs', 'run', '--globals']],
    ])("leave the library's frames out of a leak report under %s", (runner, file, args) => {
      const start = file.includes('.test.') ? "test('saves', saveStacks);" : 'await saveStacks();';
      project.write(file, (file.endsWith('.cjs') ? REQUIRES : IMPORTS) + SAVE_STACKS + start);
      project.write('stacks.json', '{}');
      project.run(node, ...args, file);
      const { thrown, leaks } = JSON.parse(read(project.path('stacks.json')));
      // Vitest applies source maps only to the files that it transforms, and not to dependencies.
      expect(thrown).toMatch(
        runner === 'Vitest' ? /node_modules\/gpu-ptr\// : /node_modules\/gpu-ptr\/lib\/\S+\.ts:\d+/,
      );
      expect(leaks).toMatchObject([{ byteLength: 4 }]);
      expect(leaks[0].stack).not.toContain('saveStacks');
      expect(leaks[0].stack).not.toContain('node_modules/gpu-ptr');
    });
  });
});
