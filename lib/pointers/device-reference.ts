import type { Region } from '../commands/region.js';
import { wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { constructorOf, type ElementOf, type TypedArray } from '../core/element-types.js';
import { named } from '../core/errors.js';
import { bytesOf } from '../core/host-data.js';
import type { Policy } from '../queue/policy.js';
import type { Token } from '../core/finalizer.js';
import { download } from '../transfer/download.js';
import { copyRegion, fillWithValue, swapRegions } from '../transfer/operations.js';

/** The typed arrays whose elements can be converted to those of `T`, which is all of them. */
export type ConvertibleTo<T extends TypedArray> = T | TypedArray;

interface Element {
  readonly region: Region;
  /** Keeps the finalizer away from the memory. */
  readonly token: Token | null;
}

/** A symbol, so that no member of a user's subclass can replace it. */
const ELEMENT = Symbol('element');

/** One element of a pointer, from `at()`. Like a view, it does not own its memory. */
export class DeviceReference<T extends TypedArray> {
  /** Keeps the element type part of the class's type. It has no value. */
  declare protected readonly elements: T;
  /** @internal */
  readonly [ELEMENT]: Element;

  private constructor(element: unknown) {
    this[ELEMENT] = element as Element;
  }

  /**
   * Reads the element. Each call is a round trip: for many elements, use `read()`.
   *
   * @throws As {@link DevicePtr.read} does.
   */
  get(): Promise<ElementOf<T>> {
    const region = liveElement(this);
    const array = new (constructorOf(region.type))(1);
    return download(region, bytesOf(array), () => array[0] as ElementOf<T>);
  }

  /**
   * Stores a value, or converts another element's on the GPU with no trip to the host.
   *
   * @throws `usage` for a value that the element type cannot take, and `disposed` for freed memory.
   */
  set(value: ElementOf<T> | DeviceReference<ConvertibleTo<T>>, policy?: Policy): void {
    if (value instanceof DeviceReference) copyRegion(liveElement(value), liveElement(this), policy);
    else fillWithValue(liveElement(this), value, policy);
  }

  /**
   * Exchanges this element with another of the same type, on the GPU.
   *
   * @throws `usage` for two element types or two devices, and `disposed` for freed memory.
   */
  swap(other: DeviceReference<T>, policy?: Policy): void {
    swap(this, other, policy);
  }
}

describeClass(DeviceReference, 'DeviceReference', (reference: DeviceReference<TypedArray>) => {
  const { type, label } = reference[ELEMENT].region;
  return `an element of the ${type.name} ${named(label)}`;
});

/**
 * Exchanges two elements of one type on the GPU.
 *
 * @throws `usage` for two element types or two devices, and `disposed` for freed memory.
 */
export function swap<T extends TypedArray>(
  a: DeviceReference<T>,
  b: DeviceReference<T>,
  policy?: Policy,
): void {
  swapRegions(liveElement(a), liveElement(b), policy);
}

/** @internal */
export function referenceTo<T extends TypedArray>(
  region: Region,
  token: Token | null,
): DeviceReference<T> {
  return Reflect.construct(DeviceReference, [{ region, token }]) as DeviceReference<T>;
}

function liveElement(reference: unknown): Region {
  if (!(reference instanceof DeviceReference)) {
    wrongType('each argument of swap', 'a reference from at()', reference);
  }
  const { region } = reference[ELEMENT];
  region.allocation.checkLive();
  return region;
}
