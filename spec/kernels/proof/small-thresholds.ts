import { THRESHOLDS } from '../../../lib/core/thresholds.js';

const TRUE_SIZES: Record<string, number> = { ...THRESHOLDS };

/** The names of the thresholds that `body` looks up, from the smallest on. */
export function thresholdsReadBy(body: () => void): string[] {
  const read = new Set<string>();
  for (const [name, value] of Object.entries(TRUE_SIZES)) {
    Object.defineProperty(THRESHOLDS, name, { get: () => (read.add(name), value) });
  }
  try {
    body();
  } finally {
    setThresholds(TRUE_SIZES);
  }
  return [...read].sort((a, b) => TRUE_SIZES[a] - TRUE_SIZES[b]);
}

/** Puts the named thresholds at one, two, three times `bytes` and so on, until it is disposed. */
export function smallThresholds(names: string[], bytes: number): Disposable {
  setThresholds(Object.fromEntries(names.map((name, rank) => [name, (rank + 1) * bytes])));
  return { [Symbol.dispose]: () => setThresholds(TRUE_SIZES) };
}

function setThresholds(sizes: Record<string, number>) {
  for (const [name, value] of Object.entries(sizes)) {
    Object.defineProperty(THRESHOLDS, name, { value, writable: true });
  }
}
