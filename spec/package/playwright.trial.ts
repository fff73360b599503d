import { chromium, type Browser, type Page } from 'playwright-core';
import type { WatchedPage } from '../../lib/playwright/index.js';
import { root } from '../support/child.js';
import { launchOptions, serve } from './chromium.js';
import { markedLine } from './marked-line.js';
import { Project } from './project.js';

const FIXTURES = 'package/fixtures/playwright';
const project = new Project(['@playwright/test@1.66.1']);
const servers: Record<string, Awaited<ReturnType<typeof serve>>> = {};
let browser: Browser;

const watchPage = (page): Promise<WatchedPage> =>
  require(project.path('node_modules/gpu-ptr/dist/cjs/playwright')).watchPage(page);

beforeAll(async () => {
  project.bring(FIXTURES);
  for (const app of ['raw', 'owners']) {
    project.build(`${FIXTURES}/${app}`, '--sourcemap');
    servers[app] = await serve(project.folder, 'preview', `${FIXTURES}/${app}`);
  }
  browser = await chromium.launch(launchOptions());
});
afterAll(async () => {
  for (const server of Object.values(servers)) server[Symbol.dispose]();
  await browser.close();
});

/** The checker must not make a page throw. */
async function withPage(use: (page: Page) => Promise<unknown>) {
  const page = await browser.newPage();
  const errors: Error[] = [];
  page.on('pageerror', (error) => errors.push(error));
  await use(page).finally(() => page.close());
  expect(errors).toEqual([]);
}

const failure = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

/** Matches a report of the level that an app's leaky button forgets. */
const leakedLevel = (app: string, start = '') =>
  new RegExp(`${start}.*"level"\\s+made at ${markedLine(`playwright/${app}/main.ts`)}`, 's');

type Use = (page: Page, gpu: WatchedPage) => Promise<unknown>;

/** `firstScript` runs in each document before the watcher's own. */
const visit = (url: string, use: Use, firstScript?: string) =>
  withPage(async (page) => {
    if (firstScript) await page.addInitScript(firstScript);
    const gpu = await watchPage(page);
    await page.goto(url);
    await use(page, gpu);
  });

/** The page's `endUnseen` ends a device out of the watcher's sight, as Chromium does when it loses some. */
const visitWithEndUnseen = (use: Use) =>
  visit(servers.raw.url, use, 'globalThis.endUnseen = GPUDevice.prototype.destroy');

describe.each([
  ['does not import gpu-ptr', 'raw'],
  ['has its own copy of gpu-ptr', 'owners'],
])('a minified app that %s', (_, app) => {
  const growth = () => leakedLevel(app, '4 leaks.*4,096 bytes per run');
  const settings = () => ({ baseURL: servers[app].url, launchOptions: launchOptions() });

  test("is checked under Playwright's test runner", () => {
    const config = { testMatch: '*.pw.ts', use: settings(), timeout: 120_000, reporter: 'json' };
    project.write('playwright.config.mjs', `export default ${JSON.stringify(config)}`);
    // Playwright refuses to run in what it takes for a worker of Jest's.
    const report = project.runFailing(
      'env',
      '-u',
      'JEST_WORKER_ID',
      project.bin('playwright'),
      'test',
    );
    const [{ specs }] = JSON.parse(report).suites;
    expect(specs.map(({ title, tests }) => [title, tests[0].results[0]])).toMatchObject([
      ['tidy', { status: 'passed' }],
      ['leaky', { status: 'failed', error: { message: expect.stringMatching(growth()) } }],
    ]);
  });

  test('is checked by a plain script', () => {
    const printed = project.run('node', `${FIXTURES}/script.mjs`, JSON.stringify(settings()));
    expect(JSON.parse(printed)).toEqual({ tidy: '', leaky: expect.stringMatching(growth()) });
  });

  test('is still checked after a navigation, which frees what leaked before it', () =>
    visit(servers[app].url, async (page, gpu) => {
      const leakThenLeave = async () => {
        await page.click('#leaky');
        await page.goto(servers[app].url.replace('127.0.0.1', 'localhost'));
        await page.click('#tidy');
      };
      await gpu.checkLeaks(leakThenLeave, { ignore: ['<cache>'] });
      await expect(gpu.checkGrowth(() => page.click('#leaky'))).rejects.toEqual(
        failure('leak', growth()),
      );
      const reloadThenLeak = () => page.reload().then(() => page.click('#leaky'));
      await expect(gpu.checkLeaks(reloadThenLeak, { ignore: [/cache/] })).rejects.toEqual(
        failure('leak', leakedLevel(app, '^1 leak, 4 KiB')),
      );
    }));
});

test("checkLeaks reports only its body's leaks, bounds the peak, and passes on a result", () =>
  visit(servers.raw.url, async (page, gpu) => {
    await page.click('#leaky');
    const tidy = () => page.click('#tidy').then(() => 7);
    expect(await gpu.checkLeaks(tidy, { maxPeakBytes: 4096 })).toBe(7);
    await expect(gpu.checkLeaks(tidy, { maxPeakBytes: 4095 })).rejects.toEqual(
      failure('leak', /4096 bytes were live at once/),
    );
    const { leaks } = await gpu.checkLeaks(() => page.click('#leaky')).catch((error) => error);
    expect(leaks).toMatchObject([{ kind: 'buffer', label: 'level', byteLength: 4096, usage: 32 }]);
    await expect(gpu.checkLeaks(() => JSON.parse(''))).rejects.toThrow('JSON');

    const html = await gpu.toHtml();
    expect(html).toContain(markedLine('playwright/raw/main.ts').slice(0, -1));
    expect([html.includes('cache'), html.includes('<cache>')]).toEqual([true, false]);
  }));

test("the scratch of the app's copy is never a leak, and its pool is one to a strict check", () =>
  visit(servers.owners.url, async (page, gpu) => {
    await gpu.checkLeaks(() => page.click('#tidy'));
    const forgetPool = () => page.evaluate('forgetPool()');
    await gpu.checkLeaks(forgetPool);
    await expect(gpu.checkLeaks(forgetPool, { strict: true })).rejects.toEqual(
      failure('leak', /^1 leak.*"PoolResource"\s+made at main\.ts/s),
    );
  }));

test("sanitize goes on through a navigation, and sees into the app's own copy of gpu-ptr", () =>
  visit(servers.raw.url, async (page, gpu) => {
    const at = (mark) => expect.stringContaining(markedLine('playwright/owners/main.ts', mark));
    const body = async () => {
      await page.goto(servers.owners.url);
      await page.click('#tidy');
      expect(await page.evaluate('misuse()')).toBe(0x7b7b7b7b);
      await page.goto(servers.raw.url);
      await page.click('#tidy');
    };
    const error = await gpu.sanitize(body).catch((is) => is);
    expect(error.cause).toBeUndefined();
    expect(error.findings).toMatchObject([
      { kind: 'uninitialized', label: 'sums', stacks: { used: at('reads too early') } },
      { kind: 'use-after-free', label: 'sums', stacks: { freed: at('frees') } },
    ]);
    expect(await gpu.sanitize(() => page.click('#tidy').then(() => 7))).toBe(7);
  }));

test("with launchOptions, a canvas app's leak is found, under the label that it got later", () =>
  visit(`${servers.raw.url}?no-device&canvas`, async (page, gpu) => {
    await page.waitForFunction("document.title === 'Drawn'");
    const draw = async () => {
      await page.evaluate("document.title = ''");
      await page.waitForFunction("document.title === 'Drawn'");
    };
    await expect(gpu.checkGrowth(draw, { runs: 2 })).rejects.toEqual(
      failure('leak', /"of a frame".*kind: texture, 4x2 r8unorm/s),
    );
    await gpu.checkGrowth(draw, { runs: 2, ignore: ['of a frame'] });
  }));

test('a vector that gets longer is growth, and so are devices that are left behind', () =>
  visit(servers.owners.url, async (page, gpu) => {
    await page.click('#tidy');
    await expect(gpu.checkGrowth(() => page.evaluate('appendToLog()'))).rejects.toEqual(
      failure('leak', /8 bytes per run.*"log"/s),
    );
    const request = 'navigator.gpu.requestAdapter().then((adapter) => adapter.requestDevice())';
    await gpu.checkGrowth(() => page.evaluate(`${request}.then((it) => it.destroy())`), {
      runs: 1,
    });
    await expect(gpu.checkGrowth(() => page.evaluate(request), { runs: 1 })).rejects.toEqual(
      failure('leak', /kind: device/),
    );
  }));

test('an app in a frame is checked, until the frame is removed', () =>
  visit(`${servers.raw.url}?no-device`, async (page, gpu) => {
    await page.setContent(`<iframe src="${servers.owners.url}"></iframe>`);
    const leak = () => page.frameLocator('iframe').locator('#leaky').click();
    await expect(gpu.checkGrowth(leak)).rejects.toEqual(failure('leak', leakedLevel('owners')));
    await gpu.checkLeaks(() => leak().then(() => page.$eval('iframe', (is) => is.remove())));
  }));

test("Vite's development server, whose maps are inline, gives the source's lines too", async () => {
  using server = await serve(project.folder, `${FIXTURES}/raw`);
  await visit(server.url, (page, gpu) =>
    expect(gpu.checkGrowth(() => page.click('#leaky'))).rejects.toEqual(
      failure('leak', leakedLevel('raw')),
    ),
  );
});

test("with its source maps missing, an app's leaks are reported at the bundle's lines", () =>
  withPage(async (page) => {
    const gpu = await watchPage(page);
    await page.route('**/*.map', (route) => route.fulfill({ body: '<!doctype html>' }));
    await page.goto(servers.raw.url);
    await expect(gpu.checkGrowth(() => page.click('#leaky'))).rejects.toEqual(
      failure('leak', /made at http:\S+\/assets\/index-\S+\.js:1:\d+/),
    );
  }));

describe('a check that could see nothing says why', () => {
  const idle = () => {};

  test('when the page made no device, although the one before it did', () =>
    visit(servers.raw.url, async (page, gpu) => {
      await page.click('#tidy');
      await page.goto(`${servers.raw.url}?no-device`);
      for (const check of ['checkGrowth', 'checkLeaks', 'sanitize', 'checkChurn']) {
        await expect(gpu[check](idle)).rejects.toEqual(failure('usage', /made no WebGPU device/));
      }
    }));

  test('when the page has no WebGPU', () =>
    visit('data:text/html,', (_, gpu) =>
      expect(gpu.checkLeaks(idle)).rejects.toEqual(failure('usage', /has no WebGPU/)),
    ));

  test('when the only device is in a worker', () =>
    visit(`${servers.raw.url}?no-device&worker=dedicated`, async (page, gpu) => {
      await page.evaluate('work()');
      await expect(gpu.checkLeaks(idle)).rejects.toEqual(
        failure('usage', /worker http:\S+ may have made one.*cannot see into a worker/),
      );
    }));

  describe.each(['dedicated', 'shared', 'service'])('when a %s worker allocates', (kind) => {
    const unseen = failure(
      'usage',
      /worker http:\S+ allocates GPU memory.*cannot see into a worker/,
    );

    test('although the page has a device too', () =>
      visit(`${servers.raw.url}?worker=${kind}`, async (page, gpu) => {
        await page.evaluate('work()');
        await gpu.checkGrowth(() => page.evaluate('work(false)'));
        await expect(gpu.checkLeaks(() => page.evaluate('work()'))).rejects.toEqual(unseen);
        await expect(gpu.checkGrowth(() => page.evaluate('work()'))).rejects.toEqual(unseen);
        await expect(gpu.sanitize(() => page.evaluate('work()'))).rejects.toEqual(unseen);
      }));

    test('and started during the check', () =>
      visit(`${servers.raw.url}?worker=${kind}`, (page, gpu) =>
        expect(gpu.checkLeaks(() => page.evaluate('work()'))).rejects.toEqual(unseen),
      ));
  });

  test('but a worker that starts meanwhile and has no device is no reason', () =>
    visit(servers.raw.url, async (page, gpu) => {
      await page.click('#tidy');
      const start = () =>
        page.evaluate(async () => {
          const url = URL.createObjectURL(new Blob(['GPUDevice; postMessage(0)']));
          const worker = ((globalThis as any).worker = new Worker(url));
          return new Promise((done) => (worker.onmessage = () => done('started')));
        });
      expect(await gpu.checkLeaks(start)).toBe('started');
    }));

  test('when there is a shared worker, in a browser that has no DevTools protocol', () =>
    withPage(async (page) => {
      page.context().newCDPSession = () => Promise.reject(new Error('Only in Chromium.'));
      const gpu = await watchPage(page);
      await page.goto(`${servers.raw.url}?worker=shared`);
      await gpu.checkLeaks(() => page.click('#tidy'), { ignore: ['<cache>'] });
      await expect(gpu.checkLeaks(() => page.evaluate('work()'))).rejects.toEqual(
        failure('usage', /only Chromium can tell/),
      );
    }));

  test("when a canvas app's device is lost, as it is with too few flags", async () => {
    await using bare = await chromium.launch({
      ...launchOptions(),
      args: ['--enable-unsafe-webgpu'],
    });
    const page = await bare.newPage();
    const gpu = await watchPage(page);
    await page.goto(`${servers.raw.url}?no-device&canvas`);
    await page.waitForFunction("document.title === 'Drawn'");
    // The first check may see the loss, and the second starts after it.
    for (const check of ['checkGrowth', 'checkLeaks', 'sanitize']) {
      await expect(gpu[check](idle)).rejects.toEqual(failure('device-lost', /launchOptions\(\)/));
    }
  });

  test('when a device is said to be destroyed, unless the app destroyed or dropped it', () =>
    visitWithEndUnseen(async (page, gpu) => {
      const open = '(await (await navigator.gpu.requestAdapter()).requestDevice())';
      const end = (how: string) => () =>
        page.evaluate(`(async () => { const it = ${open}; ${how}; await it.lost; })()`);
      await gpu.checkLeaks(end('it.destroy()'));
      await gpu.checkLeaks(async () => {
        await page.evaluate(`(async () => void ${open})()`);
        await page.requestGC();
      });
      await expect(gpu.checkLeaks(end('endUnseen.call(it)'))).rejects.toEqual(
        failure('device-lost', /destroy\(\).*launchOptions\(\)/),
      );
    }));

  test('when a lost device goes with its document, or is still used beside a new one', () =>
    visitWithEndUnseen(async (page, gpu) => {
      const lose = () =>
        page.evaluate(`(async () => {
          globalThis.old = await (await navigator.gpu.requestAdapter()).requestDevice();
          await new Promise(requestAnimationFrame);
          endUnseen.call(old);
          await old.lost;
        })()`);
      const reload = () => page.reload().then(() => page.click('#tidy'));
      const lost = failure('device-lost', /was lost/);
      await expect(
        gpu.checkLeaks(() => lose().then(reload), { ignore: ['<cache>'] }),
      ).rejects.toEqual(lost);
      await lose();
      await gpu.checkLeaks(idle);
      const stale = () => page.evaluate('void old.createCommandEncoder()');
      await expect(gpu.checkLeaks(stale)).rejects.toEqual(lost);
    }));

  test('when a frame is removed as soon as its device is lost', () =>
    visitWithEndUnseen(async (page, gpu) => {
      const loseFrame = `(async () => {
        const frame = Object.assign(document.createElement('iframe'), { src: '?no-device' });
        await new Promise((done) => (document.body.appendChild(frame).onload = done));
        const { navigator, endUnseen } = frame.contentWindow;
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        endUnseen.call(device);
        await device.lost;
        frame.remove();
      })()`;
      await expect(gpu.checkLeaks(() => page.evaluate(loseFrame))).rejects.toEqual(
        failure('device-lost', /was lost/),
      );
    }));

  test('when the page was loaded before it was watched', () =>
    withPage(async (page) => {
      await page.goto(servers.raw.url);
      const gpu = await watchPage(page);
      await expect(gpu.checkLeaks(idle)).rejects.toEqual(failure('usage', /before page\.goto/));
      expect(await watchPage(page)).toBe(gpu);
      expect(() => watchPage(page.context())).toThrow(failure('usage', /a Page of Playwright's/));
    }));
});

test("the types take Playwright's page", () => {
  const flags = '--noEmit --strict --skipLibCheck --target es2022 --module node20';
  const tsc = `${root}/node_modules/typescript/bin/tsc`;
  expect(project.run('node', tsc, ...flags.split(' '), `${FIXTURES}/growth.pw.ts`)).toBe('');
});
