import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { findSwiftShader } from '../../lib/node/swiftshader.js';
import { onlyDriver } from '../../lib/node/vulkan.js';
import { withPage } from '../package/chromium.js';
import { Project } from '../package/project.js';
import { expectConformance, expectLeakReport } from './expectations.js';

const project = new Project(['esbuild@0.28', 'fast-check@4']);
let bundle: string;
beforeAll(() => {
  ['conformance', 'support', 'runtimes/fixtures'].forEach((folder) => project.bring(folder));
  const flags = ['--bundle', '--format=esm', '--target=es2022', '--outfile=bundle.js'];
  project.run('npx', '--no', '--', 'esbuild', 'runtimes/fixtures/page.ts', ...flags);
  bundle = readFileSync(project.path('bundle.js'), 'utf8');
});

/** Serves a page and the bundle on a free port of this machine. `result` is what the page posts. */
async function serve(html: string) {
  const server = createServer(async (request, response) => {
    if (request.method === 'POST') server.emit('result', JSON.parse(await text(request)));
    const script = request.url.startsWith('/bundle.js');
    response.setHeader('Content-Type', script ? 'text/javascript' : 'text/html; charset=utf-8');
    response.end(script ? bundle : REPORT_ERRORS + html);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    result: once(server, 'result', { signal: AbortSignal.timeout(500_000) }).then(([each]) => each),
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

/** A script that fails to start would otherwise leave the trial waiting. */
const REPORT_ERRORS = `<script>
  onerror = (thrown) => fetch('/result', { method: 'POST', body: JSON.stringify({ thrown }) });
</script>`;

const FIREFOX_PREFERENCES = {
  'dom.webgpu.enabled': true,
  'gfx.webgpu.ignore-blocklist': true,
  // A new profile would call Mozilla's services. The page's address needs no look-up.
  'network.dns.disabled': true,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'network.proxy.type': 0,
  'network.trr.mode': 5,
};

/** Playwright drives only a Firefox of its own, so this starts the one on PATH at the page's address. */
async function inFirefox(check: string) {
  using server = await serve(`<script type="module" src="/bundle.js?check=${check}"></script>`);
  const profile = mkdtempSync(project.path('firefox-'));
  const preferences = Object.entries(FIREFOX_PREFERENCES).map(
    ([name, value]) => `user_pref("${name}", ${value});\n`,
  );
  writeFileSync(join(profile, 'user.js'), preferences.join(''));
  const driver = findSwiftShader();
  const LD_LIBRARY_PATH = [process.env.LD_LIBRARY_PATH ?? [], driver].flat().join(':');
  const firefox = spawn(
    'firefox',
    ['--headless', '--no-remote', '--profile', profile, server.url],
    {
      env: { ...process.env, ...onlyDriver(driver), LD_LIBRARY_PATH, HOME: profile },
      stdio: ['ignore', 'ignore', 'pipe'],
    },
  );
  const printed = text(firefox.stderr);
  const ended = once(firefox, 'close').then(async () => ({
    thrown: `Firefox ended: ${await printed}`,
  }));
  try {
    return await Promise.race([server.result, ended]);
  } finally {
    firefox.kill();
    await ended;
  }
}

async function inChromiumWorker(check: string) {
  using server = await serve(
    `<script>new Worker('/bundle.js?check=${check}', { type: 'module' })</script>`,
  );
  return await withPage(async (page) => {
    await page.goto(server.url);
    return server.result;
  });
}

describe.each([
  ['Firefox', inFirefox, 'Window'],
  ['a Chromium worker', inChromiumWorker, 'DedicatedWorkerGlobalScope'],
])('in %s', (_, run, scope) => {
  test('the conformance checks pass', async () => {
    const result = await run('conformance');
    expectConformance(result);
    expect(result.scope).toBe(scope);
  });

  test("a leak check names each leak's line", async () => {
    expectLeakReport(await run('leaks'), 'bundle.js', bundle);
  });
});
