// Builds dist/. Node gets CommonJS by `import` and by `require`, so a process has one copy of the
// library's state. Bundlers get ES modules, which they can shake. The source maps of both point
// into lib/, which is in the package too, so a stack frame names a file that the user can open.
// Most scripts start with it, so it does nothing if its inputs are those of the last build.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildSync } from 'esbuild';

const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const tsc = (flags = []) =>
  execFileSync(process.execPath, [compiler, ...flags], { stdio: 'inherit' });

const STAMP = 'dist/.inputs';
const sources = readdirSync('lib', { recursive: true }).filter((name) => name.endsWith('.ts'));
const settings = ['build.mjs', 'package.json', 'package-lock.json', 'tsconfig.json'];
const hash = createHash('sha256');
for (const file of [...settings, ...sources.sort().map((name) => `lib/${name}`)]) {
  hash.update(`${file}\0${readFileSync(file, 'utf8')}\0`);
}
const inputs = hash.digest('hex');
if (existsSync(STAMP) && readFileSync(STAMP, 'utf8') === inputs) process.exit();

rmSync('dist', { recursive: true, force: true });
tsc();
chmodSync('dist/cjs/cli/main.js', 0o755);

// TypeScript sets each export to undefined before it gets its value, which keeps V8 from treating it
// as a constant. The line stays, blank, for the source map.
for (const name of readdirSync('dist/cjs', { recursive: true }).filter((each) =>
  each.endsWith('.js'),
)) {
  const code = readFileSync(`dist/cjs/${name}`, 'utf8');
  writeFileSync(`dist/cjs/${name}`, code.replace(/^(exports\.\w+ = )+void 0;$/gm, ''));
}

// The types are checked by now, so this need not load those of the DOM and of the dependencies.
const unchecked = '--declaration false --noCheck --noResolve --lib ES5';
tsc(`--outDir dist/esm --module ES2022 ${unchecked}`.split(' '));
rmSync('dist/esm/cli', { recursive: true });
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

writeFileSync(STAMP, inputs);
