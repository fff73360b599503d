// What the command does again and again: a module of the user's, or a wait while frames run.

import { resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { placeOf, usersFrames } from '../testing/stacks/frames.js';

export type Step = (page: Page) => unknown;

/** Software may take longer than that for a frame, so it waits for a few as well. */
export function letFramesRun(ms: number): Step {
  const frames = 'new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))';
  return (page) => Promise.all([delay(ms), page.waitForFunction(`${frames}.then(() => true)`)]);
}

/** What the step throws gets the file's name, and the line if the error has one. */
export async function loadStep(file: string): Promise<Step> {
  const blame = (error: unknown): never => {
    const { message, stack = '' } = error instanceof Error ? error : { message: String(error) };
    const [frame] = usersFrames(stack.slice(stack.indexOf(message) + message.length));
    throw new Error(`The step failed at ${frame ? placeOf(frame) : file}: ${message}`);
  };
  const { default: step } = (await import(pathToFileURL(resolve(file)).href).catch(blame)) as {
    default: unknown;
  };
  if (typeof step !== 'function') {
    throw new Error(
      `${JSON.stringify(file)} needs a function as its default export, which is given the page.`,
    );
  }
  return (page) =>
    Promise.resolve(page)
      .then(step as Step)
      .catch(blame);
}
