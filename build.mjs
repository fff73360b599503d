// Builds dist/. Node gets CommonJS by `import` and by `require`, so a process has one copy of the
// library's state. Bundlers get ES modules, which they can shake. The source maps of both point
// into lib/, which is in the package too, so a stack frame names a file that the user can open.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildSync } from 'esbuild';

const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const tsc = (flags = []) =>
  execFileSync(process.execPath, [compiler, ...flags], { stdio: 'inherit' });

rmSync('dist', { recursive: true, force: true });
tsc();
chmodSync('dist/cjs/node/cli.js', 0o755);

tsc('--outDir dist/esm --module ES2022 --declaration false --noCheck'.split(' '));
rmSync('dist/esm/eslint', { recursive: true });
rmSync('dist/esm/node', { recursive: true });
rmSync('dist/esm/testing/jest.js');
rmSync('dist/esm/testing/jest.js.map');
const { sideEffects } = JSON.parse(readFileSync('package.json', 'utf8'));
writeFileSync('dist/esm/package.json', JSON.stringify({ type: 'module', sideEffects }));

// What gpu-ptr/playwright injects into a page has to be one script, which imports nothing.
buildSync({
  stdin: {
    contents: "export { startAgent } from './agent.js';",
    resolveDir: 'dist/esm/playwright',
  },
  outfile: 'dist/cjs/playwright/agent.bundle.js',
  bundle: true,
  globalName: 'agent',
  target: 'es2022',
});
rmSync('dist/esm/playwright', { recursive: true });

// TypeScript 5 needs @webgpu/types, which collides with the DOM library from 6 on.
mkdirSync('dist/ts5');
const entries = {
  index: 'index',
  node: 'node/index',
  testing: 'testing/index',
  playwright: 'playwright/index',
};
for (const [name, entry] of Object.entries(entries)) {
  const wrapper = `/// <reference types="@webgpu/types" />\nexport * from '../cjs/${entry}.js';\n`;
  writeFileSync(`dist/ts5/${name}.d.ts`, wrapper);
}
