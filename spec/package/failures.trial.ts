// A browser rejects a destroyed device's mappings before it says that the device is lost, and words
// its errors in its own way. Node's Dawn shows neither.
import { serve, withPage } from './chromium.js';
import { Project } from './project.js';

describe('in Chromium', () => {
  const project = new Project();

  test('each failure has the outcome that it has in Node, and no rejection is unhandled', async () => {
    ['package/fixtures', 'support'].forEach((folder) => project.bring(folder));
    const entry = './package/fixtures/failures-page.mts';
    project.write('index.html', `<script type="module" src="${entry}"></script>`);
    project.build();
    using server = await serve(project.folder, 'preview');
    await withPage(async (page) => {
      await page.goto(server.url);
      const { actual, expected } = await page.evaluate<any>('runAll()');
      expect(Object.keys(expected).length).toBeGreaterThan(10);
      expect(actual).toEqual(expected);
    });
  });
});
