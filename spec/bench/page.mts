// The part of the benchmark that runs inside Chromium. browser.mts bundles it and calls it.
import { runSections } from './harness/run.mjs';
import { SECTIONS } from './sections/index.mjs';

async function openDevice(requiredLimits: Record<string, number>) {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new Error('Chromium found no WebGPU adapter. SOFTWARE=1 takes SwiftShader.');
  return adapter.requestDevice({ requiredLimits });
}

function runBenchmark(chosen: string[], host: string) {
  if (!crossOriginIsolated) throw new Error('The page is not isolated, so its clock is coarse.');
  return runSections(SECTIONS, chosen, { runtime: 'chromium', host, openDevice });
}

Object.assign(globalThis, { runBenchmark });
