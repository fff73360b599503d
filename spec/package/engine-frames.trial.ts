import { serve, withPage } from './chromium.js';
import { Project } from './project.js';

describe("in Chromium, with an engine's encoders", () => {
  const project = new Project(['three@0.188', '@babylonjs/core@9.37']);
  const results: Record<string, any> = {};
  beforeAll(async () => {
    const app = project.path('package/fixtures/engine-frames');
    for (const path of ['package/fixtures/engine-frames', 'support', 'conformance']) {
      project.bring(path);
    }
    project.build(app);
    using server = await serve(project.folder, 'preview', app);
    await withPage(async (page) => {
      await page.goto(server.url);
      for (const name of ['pauseUnderBabylon', 'evictUnderBabylon', 'bundlesUnderThree']) {
        results[name] = await page.evaluate(`${name}()`).catch(String);
      }
    });
  });

  test('Babylon.js draws with each of its pooled temporaries after a long pause', () => {
    expect(results.pauseUnderBabylon).toEqual({ sum: 111, heldBytes: 0 });
  });

  test('one eviction makes room for a tile between two frames of Babylon.js', () => {
    expect(results.evictUnderBabylon).toEqual({ evictions: 1, entries: 8, sum: 36 + 102 });
  });

  test('a bundle of three.js keeps its freed memory for one frame, and is stale after that', () => {
    expect(results.bundlesUnderThree).toEqual({
      frames: [10, 12, 14].map((red) => [red, red + 1]),
      bundles: 3,
      heldBytes: 0,
      reservedBytes: 2 * 256,
      replay: expect.stringMatching(/^disposed: .*"tint"/),
    });
  });
});
