import { GpuPtrError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';

export const ADAPTER_OPTIONS = [
  'powerPreference',
  'forceFallbackAdapter',
  'featureLevel',
  'xrCompatible',
];
export const DEVICE_OPTIONS = ['label', 'requiredFeatures', 'requiredLimits', 'defaultQueue'];

/**
 * A copy of the members of `options` that are in `names`, made of plain data. Dawn aborts the process
 * if reading them throws, as a getter or a symbol can make it. Here that is an ordinary error.
 */
export function plainOptions<T extends object>(options: T, names: readonly string[]): T {
  const entries = names.map((name) => [name, plain(Reflect.get(options, name), name)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as T;
}

/** The same for the options of the public function `caller`, which warns of other names. */
export function checkedOptions<T extends object>(
  caller: string,
  options: T,
  names: readonly string[],
): T {
  try {
    checkOptions(options, names);
    return plainOptions(options, names);
  } catch (cause) {
    refused(caller, cause);
  }
}

export function refused(caller: string, cause: unknown): never {
  if (cause instanceof GpuPtrError) throw cause;
  const message = `WebGPU refused the options of ${caller}: ${(cause as Error).message}`;
  throw new GpuPtrError('usage', message, { cause });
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
