// Starts Chromium with the Playwright of the user's project, on the machine's GPU if it has one.

import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import type { Browser, BrowserType } from 'playwright-core';
import { launchOptions } from '../playwright/launch-options.js';

const PACKAGES = ['playwright', '@playwright/test', 'playwright-core'];

export interface Launched {
  readonly browser: Browser;
  /** The name of the adapter that pages will get. */
  readonly adapter: string;
}

export async function launch(executable: string | undefined): Promise<Launched> {
  const chromium = findChromium();
  const executablePath = executable ?? chromium.executablePath();
  if (!existsSync(executablePath)) {
    throw new Error(
      'Playwright has no Chromium yet. Install it, or name one that you have with --browser FILE:\n\n' +
        '  npx playwright install chromium',
    );
  }
  for (const gpu of [true, false]) {
    const browser = await chromium
      .launch({ ...launchOptions({ gpu }), executablePath })
      .catch((error: Error) => {
        throw new Error(`${executablePath} did not start as a Chromium does. ${reasonOf(error)}`);
      });
    const adapter = await adapterOf(browser).catch(() => null);
    // Under the flags for a GPU, a software adapter is lost as soon as it presents a canvas.
    if (adapter && !(gpu && adapter.isSoftware)) return { browser, adapter: adapter.name };
    await browser.close();
  }
  throw new Error(
    `${executablePath} has no WebGPU adapter, not even in software. Use a recent Chromium.`,
  );
}

/** Playwright's message has its whole log. What helps is the browser's last complaint, as of a missing library. */
function reasonOf({ message }: Error): string {
  const lines = stripVTControlCharacters(message).split('\n');
  const complaints = lines.flatMap((line) => /\[err\] (.*)/.exec(line)?.[1] ?? []);
  return complaints.at(-1) ?? lines[0]!;
}

function findChromium(): BrowserType {
  const fromProject = createRequire(resolve('package.json'));
  for (const name of PACKAGES) {
    try {
      return (fromProject(name) as { chromium: BrowserType }).chromium;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    }
  }
  throw new Error(
    'This project has no Playwright, which drives the browser. Install it:\n\n' +
      '  npm install --save-dev playwright\n  npx playwright install chromium',
  );
}

async function adapterOf(browser: Browser): Promise<{ name: string; isSoftware: boolean } | null> {
  const page = await browser.newPage();
  // WebGPU needs a secure context. A blank page is none, but any file is.
  await page.goto(pathToFileURL(__filename).href);
  const adapter = await page.evaluate(async () => {
    const info = (await navigator.gpu.requestAdapter())?.info;
    if (!info) return null;
    return {
      name: `${info.vendor} ${info.architecture}`.trim(),
      isSoftware: info.isFallbackAdapter,
    };
  });
  await page.close();
  return adapter;
}
