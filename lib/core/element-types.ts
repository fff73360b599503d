import { wrongType } from './checks.js';

/** Every standard typed array, with `Float16Array` where the compiler's library has it. */
export type TypedArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | Float32Array
  | Float64Array
  | BigInt64Array
  | BigUint64Array
  // eslint-disable-next-line @typescript-eslint/no-redundant-type-constituents -- never, here
  | (typeof globalThis extends { Float16Array: { prototype: infer A } } ? A : never);

/** The constructor of the typed array `T`, such as `Float32Array`. */
export interface ElementType<T extends TypedArray = TypedArray> {
  readonly prototype: T;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
  new (length: number): TypedArray;
}

/** The standard array behind `T`: `Uint8Array` for Node's `Buffer`. */
export type StandardArray<T extends TypedArray> = Extract<
  TypedArray,
  { readonly [Symbol.toStringTag]: T[typeof Symbol.toStringTag] }
>;

/** One element of `T`: a number, or a bigint for the 64-bit integer arrays. */
export type ElementOf<T extends TypedArray> = T[number];

/** @internal */
export interface ElementInfo {
  readonly name: string;
  readonly size: number;
  readonly kind: 'unsigned' | 'signed' | 'clamped' | 'float' | 'bigint';
}

/** @internal Any typed array, as code that serves all of them sees it. */
export interface AnyArray extends ArrayBufferView {
  readonly length: number;
  [index: number]: number | bigint;
  readonly BYTES_PER_ELEMENT: number;
  set(source: ArrayLike<number | bigint>, offset?: number): void;
  subarray(begin: number, end?: number): AnyArray;
  fill(value: number | bigint): this;
}

interface AnyArrayConstructor {
  new (lengthOrValues: number | ArrayLike<number | bigint>): AnyArray;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): AnyArray;
}

/** @internal */
export const UINT8: ElementInfo = { name: 'Uint8Array', size: 1, kind: 'unsigned' };

/** @internal */
export const UINT32: ElementInfo = { name: 'Uint32Array', size: 4, kind: 'unsigned' };

/** @internal */
export const FLOAT64: ElementInfo = { name: 'Float64Array', size: 8, kind: 'float' };

/** @internal */
export const BIGINT64: ElementInfo = { name: 'BigInt64Array', size: 8, kind: 'bigint' };

/** @internal */
export const FLOAT16: ElementInfo = { name: 'Float16Array', size: 2, kind: 'float' };

/** @internal The upper half of a float32. No typed array has it, so it is only ever a stream's type. */
export const BFLOAT16: ElementInfo = { name: 'bfloat16', size: 2, kind: 'float' };

/** @internal */
export const ELEMENT_TYPES: readonly ElementInfo[] = [
  UINT8,
  { name: 'Int8Array', size: 1, kind: 'signed' },
  { name: 'Uint8ClampedArray', size: 1, kind: 'clamped' },
  { name: 'Uint16Array', size: 2, kind: 'unsigned' },
  { name: 'Int16Array', size: 2, kind: 'signed' },
  FLOAT16,
  UINT32,
  { name: 'Int32Array', size: 4, kind: 'signed' },
  { name: 'Float32Array', size: 4, kind: 'float' },
  FLOAT64,
  { name: 'BigUint64Array', size: 8, kind: 'bigint' },
  BIGINT64,
];

/** @internal */
export const NO_FLOAT16 =
  'If you meant Float16Array, this runtime has none: use Node 24, pass the class from @petamoriken/float16, ' +
  "keep the bits in a Uint16Array, or widen them with copyTo(pointer, { from: 'float16' })";

const byName = new Map<unknown, ElementInfo>(ELEMENT_TYPES.map((type) => [type.name, type]));
const byConstructor = new WeakMap<object, ElementInfo>();
/** The constructors that users have brought for types which this runtime lacks. */
const ponyfills = new Map<ElementInfo, AnyArrayConstructor>();

/** The prototypes of this realm's own classes, by which most arrays are known at once. */
const byNativePrototype = new Map<unknown, ElementInfo>(
  ELEMENT_TYPES.map((type) => [
    (Reflect.get(globalThis, type.name) as ElementType | undefined)?.prototype ?? type,
    type,
  ]),
);

let latestPrototype: unknown = Uint8Array.prototype;
let latestType = UINT8;

/** @internal The type of a typed array from any realm; undefined for every other value. */
export function typeOfArray(value: unknown): ElementInfo | undefined {
  if (!ArrayBuffer.isView(value))
    return isPonyfilled(value) ? typeOfConstructor(value.constructor) : undefined;
  const prototype: unknown = Object.getPrototypeOf(value);
  // Arrays come in runs of one class.
  if (prototype === latestPrototype) return latestType;
  const native = byNativePrototype.get(prototype);
  if (!native) return byName.get(builtIn(Uint8Array, Symbol.toStringTag, value));
  latestPrototype = prototype;
  return (latestType = native);
}

/** @internal What a standard class's own getter gives for a view. A subclass may have redefined any of them. */
export function builtIn<View extends ArrayBufferView, Key extends keyof View>(
  Class: { readonly prototype: View },
  key: Key,
  view: ArrayBufferView,
): View[Key] {
  return Reflect.get(Class.prototype, key, view);
}

/** @internal Whether an array is of one of this realm's own classes, whose members can be trusted. */
export function isNative(array: AnyArray): boolean {
  const prototype: unknown = Object.getPrototypeOf(array);
  return prototype === latestPrototype || byNativePrototype.has(prototype);
}

/**
 * @internal The `byteLength` of a view that is an array of this type, and 0 for any other. Each small upload
 * asks. V8 finds `length` ten times as fast as `byteLength`.
 */
export function byteLengthAs(view: ArrayBufferView, type: ElementInfo): number {
  if (Object.getPrototypeOf(view) === latestPrototype && type === latestType)
    return (view as AnyArray).length * type.size;
  return typeOfArray(view) === type ? builtIn(Uint8Array, 'byteLength', view) : 0;
}

/** @internal Whether it is a `Float16Array` from a ponyfill, which is no real view of its buffer. */
export function isPonyfilled(value: unknown): value is AnyArray {
  const array = value as Partial<TypedArray> | null | undefined;
  return (array?.[Symbol.toStringTag] as unknown) === 'Float16Array' && 'buffer' in array!;
}

/** @internal The type that a constructor from any realm makes. */
export function typeOfConstructor(Type: unknown): ElementInfo {
  const known = byConstructor.get(Type as object);
  if (known) return known;
  // A subclass, such as Buffer, inherits from one of the standard constructors.
  for (let at = Type; typeof at === 'function'; at = Object.getPrototypeOf(at)) {
    const type = 'BYTES_PER_ELEMENT' in at ? byName.get(at.name) : undefined;
    if (type) {
      byConstructor.set(Type as object, type);
      if (!(type.name in globalThis)) ponyfills.set(type, at as unknown as AnyArrayConstructor);
      return type;
    }
  }
  const lacksHalves = Type === undefined && !('Float16Array' in globalThis);
  const remedy = lacksHalves ? NO_FLOAT16 : '';
  return wrongType(
    'the element type',
    'a typed-array constructor, such as Float32Array',
    Type,
    remedy,
  );
}

/** @internal This realm's constructor for a type. */
export function constructorOf(type: ElementInfo): AnyArrayConstructor {
  return (Reflect.get(globalThis, type.name) ?? ponyfills.get(type)) as AnyArrayConstructor;
}

/** @internal What `typeof` gives for an element. */
export function scalarKind(type: ElementInfo): 'bigint' | 'number' {
  return type.kind === 'bigint' ? 'bigint' : 'number';
}
