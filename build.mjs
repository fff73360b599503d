// Builds dist/. Node gets CommonJS by `import` and by `require`, so a process has one copy of the
// library's state. Bundlers get ES modules, which they can shake.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildSync } from 'esbuild';

/** Members of internal records, which a minifier cannot know that it may rename. */
const INTERNAL_NAMES = `
  addressOf afterRecordedWork afterScopes allocatedAt allocation bindable checkLive
  checkOutsideCallback checkRead checkSucceeded checkpoint countBefore destinationWindow forOperands
  freedAt gatesLeft generation hasRoom heldBytes holdsBlocks inOneRow inbox indexFrom lastRead
  listedIn lostWrites madeHere mappable mappings maxStorageBinding maxUniformBinding maxWorkgroups
  movedTo onTimeline ownBuffers paddedEnd packed regrouped removeSlab rowStart runAlignment
  simplified sourceWindow storageAlignment tenants uniformAlignment verdicts windowSize workgroups`;

const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const tsc = (flags = []) =>
  execFileSync(process.execPath, [compiler, ...flags], { stdio: 'inherit' });

rmSync('dist', { recursive: true, force: true });
tsc();
chmodSync('dist/cjs/node/cli.js', 0o755);

tsc('--outDir dist/esm --module ES2022 --declaration false --noCheck'.split(' '));
rmSync('dist/esm/node', { recursive: true });
rmSync('dist/esm/testing/jest.js');
// A minifier leaves shaders' comments and spaces alone, since they are inside strings.
for (const name of readdirSync('dist/esm/kernels/wgsl')) {
  const file = `dist/esm/kernels/wgsl/${name}`;
  const uncommented = readFileSync(file, 'utf8').replace(/^ *\/\/.*\n/gm, '');
  writeFileSync(file, uncommented.replace(/\s*([{}();,:=+*|&%<>-])\s*/g, '$1'));
}
buildSync({
  entryPoints: ['dist/esm/**/*.js'],
  outdir: 'dist/esm',
  allowOverwrite: true,
  mangleProps: new RegExp(`^(${INTERNAL_NAMES.trim().replace(/\s+/g, '|')})$`),
  mangleCache: {},
});
const { sideEffects } = JSON.parse(readFileSync('package.json', 'utf8'));
writeFileSync('dist/esm/package.json', JSON.stringify({ type: 'module', sideEffects }));

// TypeScript 5 needs @webgpu/types, which collides with the DOM library from 6 on.
mkdirSync('dist/ts5');
const entries = { index: 'index', node: 'node/index', testing: 'testing/index' };
for (const [name, entry] of Object.entries(entries)) {
  const wrapper = `/// <reference types="@webgpu/types" />\nexport * from '../cjs/${entry}.js';\n`;
  writeFileSync(`dist/ts5/${name}.d.ts`, wrapper);
}
