import { toHtml } from '../../../lib/testing/report/html/page.js';
import { Ledger } from '../../../lib/testing/tracker/ledger.js';

test('the page stays small after a million events, and still shows a brief peak', () => {
  let now = 0;
  const real = performance.now;
  performance.now = () => (now += 0.1);
  const ledger = new Ledger();
  for (let event = 0; event < 500_000; event++) {
    const bytes = event === 123_456 ? 1 << 20 : event % 1000;
    ledger.count(bytes);
    ledger.count(-bytes);
  }
  performance.now = real;
  const page = toHtml(ledger);
  expect(page.length).toBeLessThan(25_000);
  expect(page).toContain('peak 1 MiB');
  expect(Number(/<circle cx="([\d.]+)"/.exec(page)[1]) / 720).toBeCloseTo(0.247, 2);
});
