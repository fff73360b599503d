import { wrongType } from './checks.js';

const MAX_REMEMBERED_NAMES = 256;
const warnedNames = new Set<string>();

/**
 * Accepts an object of options. Given the `valid` names, it warns once of each other name, which
 * would otherwise be ignored in silence.
 */
export function checkOptions(options: unknown, valid?: readonly string[]): void {
  if (typeof options !== 'object' || options === null) {
    wrongType('the options', 'an object', options);
  }
  if (!valid) return;
  for (const name in options) if (!valid.includes(name)) warnOfUnknown(name, valid);
}

function warnOfUnknown(name: string, valid: readonly string[]): void {
  if (warnedNames.has(name) || warnedNames.size === MAX_REMEMBERED_NAMES) return;
  warnedNames.add(name);
  const distance = (other: string): number => editDistance(name.slice(0, 40), other);
  const nearest = valid.reduce((best, each) => (distance(each) < distance(best) ? each : best));
  console.warn(
    `gpu-ptr: the option ${JSON.stringify(name)} is unknown, and is ignored. Did you mean "${nearest}"?`,
  );
}

/** Levenshtein's distance. */
function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      next[j] = Math.min(
        row[j]! + 1,
        next[j - 1]! + 1,
        row[j - 1]! + Number(a[i - 1] !== b[j - 1]),
      );
    }
    row = next;
  }
  return row[b.length]!;
}
