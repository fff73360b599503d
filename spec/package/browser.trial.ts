import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import type { Page } from 'playwright-core';
import { root } from '../support/child.js';
import { serve, withPage } from './chromium.js';
import { Project } from './project.js';

/** `Symbol.dispose` cannot be deleted, so `Symbol` gets a stand-in without it. */
const WITHOUT_DISPOSE = `{
  const real = Symbol;
  globalThis.Symbol = (description) => real(description);
  for (const name of Object.getOwnPropertyNames(real)) {
    if (!/dispose|^name$|^length$/i.test(name)) Symbol[name] = real[name];
  }
}`;

describe('a browser project, without the optional webgpu package', () => {
  const project = new Project(['fast-check@4']);
  beforeAll(() => rmSync(project.path('node_modules/webgpu'), { recursive: true }));

  test.each([
    ['native using', 'esnext', true],
    ['Symbol.dispose missing, and no immediates', 'es2022', false],
  ])('passes the conformance tests in Chromium with %s', async (_, target, native) => {
    ['conformance', 'support'].forEach((folder) => project.bring(folder));
    project.write('index.html', '<script type="module" src="./conformance/browser.ts"></script>');
    project.build('--target', target);
    const [bundle] = readdirSync(project.path('dist/assets'));
    const code = readFileSync(project.path(`dist/assets/${bundle}`), 'utf8');
    expect(/await using \w+=/.test(code)).toBe(native);

    using server = await serve(project.folder, 'preview');
    const result: any = await withPage(async (page) => {
      if (!native) await page.addInitScript(WITHOUT_DISPOSE);
      await page.goto(server.url);
      return page.evaluate(`conformance(${native}).then((result) =>
        ({ ...result, polyfilled: Symbol.keyFor(Symbol.dispose) !== undefined }))`);
    });
    expect(result).toMatchObject({ errors: [], polyfilled: !native });
    expect(result.types).toContain('Float16Array');
  });

  // Rolldown is Vite's bundler and minifier.
  const bundled = (source: string) => {
    project.write('entry.js', source);
    const rolldown = `${root}/node_modules/.bin/rolldown`;
    return project.run(rolldown, 'entry.js', '--minify', '--logLevel=silent');
  };

  function reportSize(name: string, code: string) {
    process.stdout.write(`${name}: ${gzipSync(code).length} bytes, minified and gzipped\n`);
  }

  test('bundles a typical program with no code for texels', () => {
    const typical = bundled(
      "export { makeUnique, copy, fill, Batch, PoolResource } from 'gpu-ptr'",
    );
    // Shader code shows that the library is in the bundle, and was not left as an import.
    expect(typical).toContain('@compute');
    expect(bundled("export { texels } from 'gpu-ptr'")).toContain('paddedRowBytes');
    expect(typical).not.toContain('paddedRowBytes');
    reportSize('A typical program', typical);
  });

  test('bundles handles and attach with no kernel', () => {
    const handles = bundled("export { UniqueHandle, SharedHandle, attach } from 'gpu-ptr'");
    expect(handles).toContain('createCommandEncoder');
    expect(handles).not.toMatch(/@compute|@group|createShaderModule/);
    reportSize('Handles and attach', handles);
  });

  test('bundles the whole core with nothing of Node', () => {
    const core = bundled("export * from 'gpu-ptr'");
    expect(core).toContain('ArenaResource');
    expect(core).not.toMatch(/\bprocess\b|['"`]node:|require\(|GPUBufferUsage\./);
    reportSize('The whole core', core);
  });

  test('sheds what a program does not import', () => {
    const deleter = bundled("export { defaultDeviceDelete } from 'gpu-ptr'");
    expect(deleter).toContain('destroy');
    expect(deleter.length).toBeLessThan(1500);

    const withoutResources = bundled("export { makeUnique, copy } from 'gpu-ptr'");
    const withResources = bundled("export { ArenaResource, PoolResource } from 'gpu-ptr'");
    expect(withoutResources).toContain('@compute');
    for (const option of ['slabBytes', 'maxCachedBytes']) {
      expect(withResources).toContain(option);
      expect(withoutResources).not.toContain(option);
    }
  });
});

/**
 * Counts the bright pixels in a screenshot of the canvas, whose background is dark. A WebGPU canvas
 * cannot be read back once its frame has been presented, so the page decodes a screenshot.
 */
async function litPixels(page: Page): Promise<number> {
  const screenshot = await page.locator('canvas').screenshot();
  return page.evaluate(
    async (png) => {
      const image = await createImageBitmap(await (await fetch(png)).blob());
      const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
      context.drawImage(image, 0, 0);
      const { data } = context.getImageData(0, 0, image.width, image.height);
      let lit = 0;
      for (let at = 0; at < data.length; at += 4) {
        if (Math.max(data[at], data[at + 1], data[at + 2]) >= 128) lit++;
      }
      return lit;
    },
    `data:image/png;base64,${screenshot.toString('base64')}`,
  );
}

test('the example draws its particles, and shows the report once it is made to leak', async () => {
  using server = await serve(root, 'docs/examples/browser');
  await withPage(async (page) => {
    await page.goto(server.url);
    await page.waitForFunction("Number(document.querySelector('#frames').textContent) > 20");
    expect(await page.locator('pre').textContent()).toBe('');
    // The example draws 20,000 particles of one pixel each, and some of them overlap.
    const lit = await litPixels(page);
    expect(lit).toBeGreaterThan(10_000);
    expect(lit).toBeLessThanOrEqual(20_000);
    await page.getByRole('checkbox').check();
    await page.getByText(/\d+ leaks.*"sample".*main\.mts/s).waitFor();
  });
});
