import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { launchOptions as withWebGpu } from '../../lib/playwright/launch-options.js';
import { root } from '../support/child.js';
import { chromium, type Page } from 'playwright-core';

/** Has Playwright start the Chromium that CHROMIUM names, or else the one on PATH. */
export function launchOptions() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync('which', ['chromium']).toString().trim();
  return { ...withWebGpu(), executablePath };
}

export async function withPage<T>(use: (page: Page) => Promise<T>): Promise<T> {
  const browser = await chromium.launch(launchOptions());
  try {
    const page = await browser.newPage({ viewport: { width: 1100, height: 600 } });
    const errors: Error[] = [];
    page.on('pageerror', (error) => errors.push(error));
    const result = await use(page);
    expect(errors).toEqual([]);
    return result;
  } finally {
    await browser.close();
  }
}

/** Starts Vite's server in a folder, on a free port of this machine. */
export async function serve(cwd: string, ...args: string[]) {
  const vite = [`${root}/node_modules/vite/bin/vite.js`, ...args, '--host', '127.0.0.1'];
  const server = spawn(process.execPath, vite, { cwd, stdio: ['pipe', 'pipe', 'inherit'] });
  for (let printed = ''; ;) {
    printed += stripVTControlCharacters(String(await once(server.stdout, 'data')));
    const url = /http:\/\/127\.0\.0\.1:\d+\//.exec(printed)?.[0];
    if (url) return { url, [Symbol.dispose]: () => void server.kill() };
  }
}
