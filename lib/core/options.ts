import { isDevice, wrongType } from './checks.js';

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
  for (const name in options) {
    if (valid.includes(name)) continue;
    // A leak check that is given a device in place of `{ device }` does not watch it.
    if (isDevice(options))
      return warnOnce(
        '',
        () => 'a device was given as the options, and is ignored.' + listOf(valid),
      );
    warnOnce(name, () => describeUnknown(name, valid));
  }
}

function warnOnce(name: string, describe: () => string): void {
  if (warnedNames.has(name) || warnedNames.size >= MAX_REMEMBERED_NAMES) return;
  warnedNames.add(name);
  console.warn(`gpu-ptr: ${describe()}`);
}

function describeUnknown(name: string, valid: readonly string[]): string {
  const distance = (other: string): number => editDistance(name.slice(0, 40), other);
  const nearest = valid.reduce((best, each) => (distance(each) < distance(best) ? each : best));
  const isNear = nearest.startsWith(name) || 2 * distance(nearest) <= nearest.length;
  const advice = isNear ? ` Did you mean "${nearest}"?` : listOf(valid);
  return `the option ${JSON.stringify(name)} is unknown, and is ignored.${advice}`;
}

function listOf(valid: readonly string[]): string {
  return ` The options are { ${valid.join(', ')} }.`;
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
