/**
 * Leak checks for any test runner, and for the browser.
 * @module gpu-ptr/testing
 */

/// <reference lib="dom" preserve="true" />

export { checkGrowth, type CheckGrowthOptions } from './check-growth.js';
export { checkAllocationFailures, checkLeaks, type CheckLeaksOptions } from './check-leaks.js';
export { ignoreLeak } from './ignore-leak.js';
export type { TrackOptions } from './options.js';
export { setupLeakChecks, type LeakCheckHooks } from './setup-leak-checks.js';
export { trackMemory, type MemoryTracker } from './track-memory.js';
