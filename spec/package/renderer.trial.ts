import { root } from '../support/child.js';
import { serve, withPage } from './chromium.js';

describe('the renderer example', () => {
  let server;
  beforeAll(async () => {
    server = await serve(root, 'docs/examples/renderer');
  });
  afterAll(() => server[Symbol.dispose]());

  test('has right pixels through 1,000 evictions and 50 resizes, within its budget', () =>
    withPage(async (page) => {
      const script = `/@fs${root}/spec/package/fixtures/renderer-page.mts`;
      const body = `<script type="module" src="${script}"></script>`;
      await page.route('**/trial', (route) => route.fulfill({ contentType: 'text/html', body }));
      await page.goto(`${server.url}trial`);
      const maxBytes = 800_000;
      const result = await page.evaluate<any>(`fly({ maxBytes: ${maxBytes}, stops: 56 })`);
      expect(result).toMatchObject({
        errors: [],
        rightFrames: 56,
        uncountedBytes: 0,
        madeInSteadyFrames: 0,
        leftBytes: 0,
      });
      expect(result.fewestColours).toBeGreaterThan(20);
      expect(result.evictions).toBeGreaterThanOrEqual(1000);
      expect(result.peakBytes).toBeLessThanOrEqual(maxBytes);
      expect(result.peakBytes).toBeGreaterThan(0.95 * maxBytes);
    }));

  test('shows its budget, and follows a resize', () =>
    withPage(async (page) => {
      const legend = (name: string, text: string) =>
        page.locator(`#legend .${name} + output`, { hasText: text }).waitFor();
      await page.goto(server.url);
      await page.getByText(/[1-9]\d+ tiles cached, 0 loading/).waitFor();
      // The canvas is 1000 by 360, so a target takes 1.4 MiB.
      await legend('held', '1.4 MiB');
      const { width } = await page.locator('#budget .held').boundingBox();
      expect(width).toBeCloseTo((1000 * 4 * 1000 * 360) / (12 * 2 ** 20), 0);
      await page.setViewportSize({ width: 232, height: 200 });
      await legend('held', '0.1 MiB');
    }));
});
