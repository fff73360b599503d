// Runs the benchmark in Chromium: npm run bench:browser [-- SECTION...]
// CHROMIUM names the executable, which is otherwise looked for on PATH. SOFTWARE=1 takes SwiftShader.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { cpus } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';

const HARDWARE_FLAGS = [
  '--enable-unsafe-webgpu',
  // Without this flag Chromium hides the adapter's name.
  '--enable-webgpu-developer-features',
  '--enable-gpu',
  '--use-angle=vulkan',
  '--enable-features=Vulkan',
  '--disable-vulkan-surface',
  '--ignore-gpu-blocklist',
];

const SOFTWARE_FLAGS = [
  '--enable-unsafe-webgpu',
  '--enable-features=Vulkan',
  '--use-vulkan=swiftshader',
  '--use-angle=swiftshader',
  '--use-webgpu-adapter=swiftshader',
];

function findChromium(): string {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const candidates = ['chromium', 'chromium-headless-shell'].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const found = process.env.CHROMIUM || candidates.find((path) => existsSync(path));
  if (!found) throw new Error('Found no Chromium. Put one on PATH, or name it in CHROMIUM.');
  return found;
}

async function bundlePage(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('page.mts', import.meta.url))],
    bundle: true,
    format: 'esm',
    target: 'es2022',
    write: false,
  });
  return outputFiles[0].text;
}

async function serve(script: string) {
  const html = '<link rel="icon" href="data:,"><script type="module" src="/page.js"></script>';
  const server = createServer(({ url }, response) => {
    response.writeHead(200, {
      'Content-Type': `text/${url === '/page.js' ? 'javascript' : 'html'}; charset=utf-8`,
      // Only a page that is isolated by these two headers gets a fine-grained clock.
      'Cross-Origin-Opener-Policy': 'same-origin',
      'Cross-Origin-Embedder-Policy': 'require-corp',
    });
    response.end(url === '/page.js' ? script : html);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

const server = await serve(await bundlePage());
const browser = await chromium.launch({
  executablePath: findChromium(),
  args: process.env.SOFTWARE === '1' ? SOFTWARE_FLAGS : HARDWARE_FLAGS,
});
try {
  const page = await browser.newPage();
  page.on('console', (message) => {
    // Chromium's own warnings go to stderr, so that they do not break the tables.
    console[message.type() === 'log' ? 'log' : 'error'](message.text());
  });
  page.on('pageerror', (error) => {
    console.error(error);
    process.exitCode = 1;
  });
  await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  const passed = await page.evaluate(
    ({ chosen, host }) => (globalThis as any).runBenchmark(chosen, host),
    { chosen: process.argv.slice(2), host: `${cpus()[0].model}, Chromium ${browser.version()}` },
  );
  if (!passed) process.exitCode = 1;
} finally {
  await browser.close();
  server.close();
}
