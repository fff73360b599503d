import type { Page } from 'playwright-core';
import { script } from '../support/child.js';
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
