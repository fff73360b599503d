import { readFile } from 'node:fs/promises';
import type { Frame } from 'playwright-core';

/**
 * Loads a script or a source map of a frame, or gives null. The frame is asked first, since only it
 * can read a blob, and only its requests pass through the test's routes. That fails once it has
 * navigated, and where CORS or a content security policy forbids it.
 */
export async function loadText(frame: Frame, url: string): Promise<string | null> {
  try {
    if (url.startsWith('file:')) {
      // A site must not be able to name a file of this machine as its map.
      return frame.url().startsWith('file:') ? await readFile(new URL(url), 'utf8') : null;
    }
    return await frame.evaluate(fetchText, url).catch(async () => {
      const response = await frame.page().request.get(url);
      return response.ok() ? response.text() : null;
    });
  } catch {
    return null;
  }
}

async function fetchText(url: string): Promise<string | null> {
  const response = await fetch(url);
  return response.ok ? response.text() : null;
}
