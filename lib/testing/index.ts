/**
 * Leak checks and lifetime checks for any test runner, and for the browser.
 * @module gpu-ptr/testing
 */

/// <reference lib="dom" preserve="true" />

export { checkChurn, type CheckChurnOptions } from './checks/check-churn.js';
export { checkGrowth, type CheckGrowthOptions } from './checks/check-growth.js';
export {
  checkAllocationFailures,
  checkLeaks,
  type CheckLeaksOptions,
} from './checks/check-leaks.js';
export { ignoreLeak } from './checks/ignore-leak.js';
export { sanitize, type SanitizeOptions } from './checks/sanitize.js';
export type { TrackOptions } from './tracker/options.js';
export { setupLeakChecks, type LeakCheckHooks } from './runners/setup-leak-checks.js';
export { trackMemory, type MemoryTracker } from './checks/track-memory.js';
