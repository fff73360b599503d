import { transformSync } from 'esbuild';
import { StackMapper } from '../../lib/playwright/source-maps.js';

const SCRIPT = 'https://app.test/assets/app.js';
const SOURCE = 'const size: number = 4;\n\n  allocate(size);\n';

function site(sourcefile: string, options = {}) {
  const minified = { loader: 'ts', minify: true, sourcemap: 'external' } as const;
  const { code, map } = transformSync(SOURCE, { ...minified, sourcefile, ...options });
  const files = {
    [SCRIPT]: map ? `${code}//# sourceMappingURL=maps/app.map\n` : code,
    'https://app.test/assets/maps/app.map': map,
  };
  const load = jest.fn(async (url) => files[url] ?? null);
  const place = `${SCRIPT}:1:${code.indexOf('allocate') + 1}`;
  return { files, load, place, mapper: new StackMapper(load) };
}

test.each([
  ['../../src/my level.ts', {}, 'src/my level.ts'],
  ['100%.ts', { sourceRoot: '/src' }, 'src/100%.ts'],
  ['webpack://app/./src/level.ts', {}, 'src/level.ts'],
  ['../src/level.ts', { sourcemap: 'inline' }, 'src/level.ts'],
])('the source %s, with %j, is named %s', async (source, options, path) => {
  const { mapper, place } = site(source, options);
  expect(await mapper.map(`    at ${place}`)).toBe(`    at ${path}:3:3`);
});

test.each([
  ['    at async loadLevel (PLACE)', '    at loadLevel (a.ts:3:3)'],
  ['    at Xy.createAttribute (PLACE)', '    at createAttribute (a.ts:3:3)'],
  ['    at new t (PLACE)', '    at a.ts:3:3'],
  ['loadLevel@PLACE', '    at loadLevel (a.ts:3:3)'],
  ['    at PLACE\n    at UtilityScript.evaluate (<anonymous>:3:4)', '    at a.ts:3:3'],
  ['    at <anonymous>:3:4', '    at <anonymous>:3:4'],
])('the stack %j becomes %j', async (stack, mapped) => {
  const { mapper, place } = site('/a.ts');
  expect(await mapper.map(stack.replace('PLACE', place))).toBe(mapped);
});

test('a script without a map is marked as such only beside a mapped one', async () => {
  const { mapper, place } = site('/a.ts');
  const engine = '    at draw (https://app.test/engine.js:1:2)';
  expect(await mapper.map(engine)).toBe(engine);
  expect(await mapper.map(`${engine}\n    at ${place}`)).toBe(
    '    at draw (https://app.test/engine.js:1:2, no source map)\n    at a.ts:3:3',
  );
});

test.each(['', '<!doctype html>', 'null', '{}'])(
  'a map of %j leaves the frame as it is',
  async (map) => {
    const { mapper, place, files } = site('/a.ts');
    files['https://app.test/assets/maps/app.map'] = map;
    expect(await mapper.map(`    at ${place}`)).toBe(`    at ${place}`);
  },
);

test('a script and its map are loaded once', async () => {
  const { mapper, place, load } = site('/a.ts');
  await Promise.all(['one', 'other'].map((name) => mapper.map(`${name}@${place}`)));
  expect(load).toHaveBeenCalledTimes(2);
});
