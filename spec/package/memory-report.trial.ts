import { buildSync } from 'esbuild';
import { watchPage } from 'gpu-ptr/playwright';
import type { Page } from 'playwright-core';
import { root, script } from '../support/child.js';
import { withPage } from './chromium.js';

const HOSTILE = `"><img src=x onerror="document.title='run'"></svg>`;

/** The text of one column, in the order in which the rows are on the screen. */
function column(page: Page, at: number): Promise<string[]> {
  return page
    .locator(`tbody td:nth-child(${at}):visible`)
    .evaluateAll((cells) =>
      cells
        .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
        .map((cell) => cell.textContent),
    );
}

test('in Chromium, the memory report groups, sorts and opens stacks, and loads nothing', async () => {
  const html = script('spec/package/fixtures/report-program.mts');
  await withPage(async (page) => {
    const requests: string[] = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.setContent(html);
    const choose = (group: string, name: string) =>
      page.getByRole('radiogroup', { name: group }).getByText(name).click();
    const sortBy = (name: string) => page.locator('thead').getByText(name).click();
    const labels = () => column(page, 4);

    expect(await labels()).toEqual(['atlas', 'mesh', HOSTILE]);
    await choose('Live at', 'the peak');
    expect(await labels()).toEqual(['temporary', 'atlas', 'mesh', HOSTILE]);
    await sortBy('count');
    expect(await labels()).toEqual(['mesh', 'temporary', 'atlas', HOSTILE]);
    await sortBy('site');
    expect(await labels()).toEqual(['mesh', 'atlas', HOSTILE, 'temporary']);
    await sortBy('label');
    expect(await labels()).toEqual([HOSTILE, 'atlas', 'mesh', 'temporary']);
    await sortBy('kind');
    expect(await labels()).toEqual(['temporary', 'mesh', HOSTILE, 'atlas']);
    await choose('Group by', 'kind');
    expect([await column(page, 1), await column(page, 5)]).toEqual([
      ['11 KiB', '4 KiB'],
      ['buffer', 'texture'],
    ]);
    await page.keyboard.press('ArrowLeft');
    expect(await column(page, 2)).toEqual(['1', '3', '1', '1']);

    const stacks = page.locator('[popover]:visible');
    expect(await stacks.count()).toBe(0);
    await page.getByRole('row', { name: 'mesh' }).getByRole('button').click();
    expect(await stacks.innerText()).toMatch(
      /STORAGE\s+loadMesh \(\S+report-program\.mts:12:\d+\)\s+loadLevel \(\S+\.mts:13:/,
    );
    await page.keyboard.press('Escape');
    expect(await stacks.count()).toBe(0);

    // Under the peak's mark, each site has a height in proportion to its bytes.
    const heights = await page.locator('#yours svg').evaluate((svg: SVGSVGElement) => {
      const x = svg.querySelector('circle').cx.baseVal.value;
      const levels = Array.from({ length: 200 }, (_, y) => new DOMPoint(x, y + 0.5));
      return [...svg.querySelectorAll('path')].map(
        (path) => levels.filter((point) => path.isPointInFill(point)).length,
      );
    });
    expect(heights).toEqual([40, 53, 0, 107]);
    await page.locator('#yours .legend button').first().hover();
    const opacities = await page
      .locator('#yours path')
      .evaluateAll((paths) => paths.map((path) => getComputedStyle(path).opacity));
    expect(opacities).toEqual(['1', '0.25', '0.25', '0.25']);

    expect(await page.locator('#kept').innerText()).toContain('pools and arenas: 8 KiB at the end');
    expect([await page.title(), await page.locator('img').count(), requests]).toEqual([
      'GPU memory',
      0,
      [],
    ]);
  });
});

const APP = `import { makeUnique, PoolResource } from 'gpu-ptr';
const device = await (await navigator.gpu.requestAdapter()).requestDevice();
const pool = new PoolResource(device);
const kept = makeUnique(device, Uint8Array, 4096, { label: 'kept' });
await kept.read();
makeUnique(pool, Uint8Array, 8192, { label: 'temporary' }).dispose();
Object.assign(window, { pool, kept });`;

test("a watched page's report has mapped sites, and the caches of the app's own gpu-ptr", async () => {
  const { outputFiles } = buildSync({
    stdin: { contents: APP, sourcefile: 'src/app.ts', resolveDir: root },
    bundle: true,
    format: 'esm',
    minify: true,
    sourcemap: 'inline',
    write: false,
  });
  await withPage(async (page) => {
    const [index, app] = ['<script type="module" src="app.js"></script>', outputFiles[0].text];
    await page.route('**/', (route) => route.fulfill({ contentType: 'text/html', body: index }));
    await page.route('**/app.js', (route) =>
      route.fulfill({ contentType: 'text/javascript', body: app }),
    );
    const gpu = await watchPage(page);
    // What the first visit kept has to go with its document.
    for (let visit = 0; visit < 2; visit++) {
      await page.goto('http://localhost/');
      await page.waitForFunction('window.kept');
    }
    await page.setContent(await gpu.toHtml());
    expect(await column(page, 3)).toEqual(['src/app.ts:4']);
    expect(await page.locator('#kept li').allInnerTexts()).toEqual([
      expect.stringMatching(/^Scratch: (\d+ KiB) at the end, \1 at most$/),
      'Idle in pools and arenas: 8 KiB at the end, 8 KiB at most',
    ]);
  });
});
