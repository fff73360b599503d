import { checkOptions } from '../core/options.js';

const NAMES = [
  ...['powerPreference', 'forceFallbackAdapter', 'featureLevel', 'xrCompatible'],
  ...['label', 'requiredFeatures', 'requiredLimits', 'defaultQueue'],
];

/**
 * A copy of the options of an adapter and a device, made of plain data. Dawn aborts the process if
 * reading them throws, as a getter or a symbol can make it. Here that is an ordinary error.
 */
export function plainOptions<T extends object>(options: T): T {
  checkOptions(options, NAMES);
  const entries = NAMES.map((name) => [name, plain(Reflect.get(options, name), name)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as T;
}

function plain(value: unknown, name: string): unknown {
  if (typeof value === 'symbol' || typeof value === 'function') {
    throw new TypeError(`${name} is a ${typeof value}.`);
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Symbol.iterator in value) return Array.from(value as unknown[], (each) => plain(each, name));
  // Inherited members count too, since an adapter's `limits` has no others.
  const copy: Record<string, unknown> = {};
  for (const key in value) copy[key] = plain(Reflect.get(value, key), key);
  return copy;
}
