/**
 * Leak checks and lifetime checks for an unchanged app, driven by Playwright.
 * @module gpu-ptr/playwright
 */

/// <reference lib="dom" preserve="true" />

export { launchOptions } from './launch-options.js';
export { watchPage, type PlaywrightPage, type WatchedPage } from './watch-page.js';
