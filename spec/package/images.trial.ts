import { serve, withPage } from './chromium.js';
import { Project } from './project.js';

const PIXELS = [1, 2, 3, 255, 40, 50, 60, 255, 70, 80, 90, 255, 200, 210, 220, 255];

describe('in Chromium, copy', () => {
  const project = new Project();
  const results: Record<string, any> = {};
  beforeAll(async () => {
    ['package/fixtures', 'support'].forEach((folder) => project.bring(folder));
    const entry = './package/fixtures/images-page.mts';
    project.write('index.html', `<script type="module" src="${entry}"></script>`);
    project.build();
    using server = await serve(project.folder, 'preview');
    await withPage(async (page) => {
      await page.goto(server.url);
      for (const name of ['sources', 'boxes', 'refusals', 'canvas']) {
        results[name] = await page.evaluate(`run('${name}')`).catch(String);
      }
    });
  });

  test('takes an ImageBitmap, ImageData, a canvas and a VideoFrame, in order under each policy', () => {
    const expected = [9, 7, 7, 7, 7, ...PIXELS.slice(4)].join();
    expect(results.sources).toEqual({ [expected]: Array(5 * 4 * 2).fill(expect.any(String)) });
  });

  test('converts an image into a flipped box of one level and layer', () => {
    const level = [...[0, 0, 0, 0, 0, 0], ...[0, 70, 200, 0, 1, 40]];
    expect(results.boxes).toEqual([level, level]);
  });

  test('refuses an image that is unusable or does not fit, and leaks nothing', () => {
    expect(results.refusals).toEqual({
      codes: ['range', 'range', 'usage', 'usage', 'usage', 'usage', 'usage'],
      left: 0,
      scratch: 0,
    });
  });

  test("reaches a handle of a canvas's texture before transferToImageBitmap(), when attached", () => {
    expect(results.canvas).toEqual([PIXELS, PIXELS]);
  });
});
