import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { root } from '../support/child.js';
import { serve, withPage } from './chromium.js';

/** The bytes that are live once the status line starts with this text. */
async function liveBytes(page: Page, start: string) {
  const text = await page.getByRole('status').filter({ hasText: start }).textContent();
  return Number(/in ([\d,]+) bytes/.exec(text)[1].replaceAll(',', ''));
}

/** Saves a screenshot with the page's button, and gives its size and the colours of each half. */
async function savedScreenshot(page: Page) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.click('#screenshot')]);
  return page.evaluate(
    async (png) => {
      const image = await createImageBitmap(await (await fetch(png)).blob());
      const { width, height } = image;
      const context = new OffscreenCanvas(width, height).getContext('2d');
      context.drawImage(image, 0, 0);
      const halves = [0, 1].map((half) => {
        const { data } = context.getImageData((half * width) / 2, 0, width / 2, height);
        const colours = new Set<string>();
        for (let at = 0; at < data.length; at += 4) colours.add(data.slice(at, at + 3).join());
        return [...colours].sort();
      });
      return { width, height, halves };
    },
    `data:image/png;base64,${readFileSync(await download.path(), 'base64')}`,
  );
}

const [BLACK, RED, WHITE, BLUE] = ['0,0,0', '220,40,40', '255,255,255', '40,90,220'];

test('the renderer example draws, resizes, frees shared textures and saves a screenshot', async () => {
  using server = await serve(root, 'docs/examples/renderer');
  await withPage(async (page) => {
    await page.goto(server.url);
    const atFirst = await liveBytes(page, '4 models at 1036 by 400');
    expect(await savedScreenshot(page)).toEqual({
      width: 1036,
      height: 400,
      halves: [
        [BLACK, RED, WHITE],
        [BLACK, WHITE, BLUE],
      ],
    });

    // The old depth target goes when the new one comes.
    await page.setViewportSize({ width: 900, height: 600 });
    const resized = await liveBytes(page, '4 models at 836 by 400');
    expect(atFirst - resized).toBe(200 * 400 * 4);

    // A model takes its vertices, indices and pose with it. Only the last blue one takes the texture.
    const bytesOf = (sides: number) => (sides + 1) * 2 * 20 + sides * 6 * 4 + 16;
    await page.click('#remove');
    const three = await liveBytes(page, '3 models');
    await page.click('#remove');
    const two = await liveBytes(page, '2 models');
    expect([resized - three, three - two]).toEqual([bytesOf(5), bytesOf(6) + 16]);
    expect(await savedScreenshot(page)).toEqual({
      width: 836,
      height: 400,
      halves: [
        [BLACK, RED, WHITE],
        [BLACK, RED, WHITE],
      ],
    });
  });
});
