import { isFromAnotherCopy } from './classes.js';
import { fail, named } from './errors.js';

const TWO_COPIES =
  ' from another copy of gpu-ptr. The program has two copies: make it load one (see `npm ls gpu-ptr`)';

/** Refuses an argument of the wrong type. `remedy` is a sentence with no full stop. */
export function wrongType(name: string, expected: string, value: unknown, remedy = ''): never {
  const actual = Object.prototype.toString.call(value).slice('[object '.length, -1);
  const cause = isFromAnotherCopy(value) ? TWO_COPIES : '';
  const advice = actual === 'Promise' ? 'Await it first' : remedy;
  const ending = cause || (advice ? `. ${advice}` : '');
  return fail('usage', `Expected ${name} to be ${expected}, but got ${actual}${ending}.`);
}

/** Accepts an integer from `min` to `max`. `label` is that of the pointer it applies to. */
export function checkInteger(
  name: string,
  value: unknown,
  min = 0,
  max = Number.MAX_SAFE_INTEGER,
  label?: string,
): number {
  const isValid = Number.isInteger(value) && (value as number) >= min && (value as number) <= max;
  return isValid ? (value as number) : refuseInteger(name, value, min, max, label);
}

// Checks on the path of every small copy are kept short, so that the engine inlines them. What
// builds their messages stands in functions of its own, here and elsewhere.
function refuseInteger(
  name: string,
  value: unknown,
  min: number,
  max: number,
  label: string | undefined,
): never {
  if (typeof value !== 'number') wrongType(name, 'a number', value);
  const subject = label === undefined ? name : `${name} for ${named(label)}`;
  const bounds = max < Number.MAX_SAFE_INTEGER ? `from ${min} to ${max}` : `from ${min} up`;
  const remedy = max < min ? 'the range is empty' : `give a safe integer ${bounds}`;
  return fail('range', `The ${subject} is ${value}: ${remedy}.`);
}

export function checkFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') wrongType(name, 'a function', value);
}

export function checkLabel(value: unknown): string {
  return typeof value === 'string' ? value : wrongType('the label', 'a string', value);
}

/** Node may lack WebGPU's global classes, so its objects are recognised by one of their methods. */
export function hasMethod(value: unknown, method: string | symbol): boolean {
  return (
    typeof (value as Record<string | symbol, unknown> | null | undefined)?.[method] === 'function'
  );
}

export function isDevice(value: unknown): value is GPUDevice {
  return hasMethod(value, 'createBuffer') && hasMethod(value, 'pushErrorScope');
}

export function isBuffer(value: unknown): value is GPUBuffer {
  return hasMethod(value, 'getMappedRange');
}

export function isTexture(value: unknown): value is GPUTexture {
  return hasMethod(value, 'createView') && 'mipLevelCount' in (value as object);
}

export function checkDevice(value: unknown): GPUDevice {
  return isDevice(value) ? value : wrongType('the device', 'a GPUDevice', value);
}

/** Whether it is a plain object, from any realm. */
export function isPlainObject(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
