import { serve, withPage } from './chromium.js';
import { Project } from './project.js';

describe('three.js, drawing 100 frames from memory that is freed while its encoder is open', () => {
  const project = new Project(['three@0.188']);
  beforeAll(() => {
    ['package/fixtures', 'support'].forEach((folder) => project.bring(folder));
    const page = './package/fixtures/three-page.mts';
    project.write('index.html', `<script type="module" src="${page}"></script>`);
    project.build();
  });

  async function draw(options: { attached: boolean; pooled: boolean }): Promise<any> {
    using server = await serve(project.folder, 'preview');
    return await withPage(async (page) => {
      await page.goto(server.url);
      return page.evaluate(`draw(${JSON.stringify({ ...options, frames: 100 })})`);
    });
  }

  test.each([
    ['buffers of their own, under attach', { attached: true, pooled: false }],
    ['a pool, under attach', { attached: true, pooled: true }],
    ['a pool alone', { attached: false, pooled: true }],
  ])('has right pixels, no error and flat memory with %s', async (_, options) => {
    const { errors, rightFrames, liveBytes } = await draw(options);
    expect({ errors, rightFrames }).toEqual({ errors: [], rightFrames: 100 });
    expect(liveBytes[0]).toBeGreaterThan(0);
    expect(liveBytes).toEqual(Array(100).fill(liveBytes[0]));
  });

  test("gets WebGPU's own error for destroyed buffers, if nothing observes the device", async () => {
    const { errors, rightFrames } = await draw({ attached: false, pooled: false });
    expect(errors).toEqual(Array(100).fill(expect.stringMatching(/"tint".*destroyed/)));
    expect(rightFrames).toBe(0);
  });
});
