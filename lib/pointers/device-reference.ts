import type { Lease } from '../core/allocation.js';
import { wrongType } from '../core/checks.js';
import { constructorOf, type ElementOf, type TypedArray } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';
import type { Region } from '../core/region.js';
import type { ExecutionPolicy } from '../execution/policy.js';
import { download } from '../transfer/download.js';
import { fillWithValue, moveRegion, swapRegions } from '../transfer/operations.js';

/** The typed arrays whose elements can be converted to those of `T`. */
export type ConvertibleTo<T extends TypedArray> = Extract<
  TypedArray,
  { readonly [index: number]: ElementOf<T> }
>;

/** One element of a pointer, from `at()`. Like a view, it does not own its memory. */
export class DeviceReference<T extends TypedArray> {
  /** Keeps the element type part of the class's type. It has no value. */
  declare protected readonly elements: T;
  readonly #region: Region;
  /** @internal */
  readonly lease: Lease;

  private constructor(region: Region, lease: Lease) {
    this.#region = region;
    this.lease = lease;
  }

  /** @internal */
  static to<T extends TypedArray>(region: Region, lease: Lease): DeviceReference<T> {
    return new DeviceReference(region, lease);
  }

  /** Reads the element. Each call is a round trip: for many elements, use `read()`. */
  get(): Promise<ElementOf<T>> {
    const region = this.live();
    const array = new (constructorOf(region.type))(1);
    return download(region, bytesOf(array), () => array[0] as ElementOf<T>);
  }

  /** Stores a value, or converts another element's on the GPU with no trip to the host. */
  set(value: ElementOf<T> | DeviceReference<ConvertibleTo<T>>, policy?: ExecutionPolicy): void {
    if (value instanceof DeviceReference) moveRegion(value.live(), this.live(), policy);
    else fillWithValue(this.live(), value, policy);
  }

  /** @internal */
  live(): Region {
    this.#region.allocation.checkLive();
    return this.#region;
  }
}

/** Exchanges two elements of one type on the GPU. */
export function swap<T extends TypedArray>(
  a: DeviceReference<T>,
  b: DeviceReference<T>,
  policy?: ExecutionPolicy,
): void {
  const regionOf = (reference: unknown): Region =>
    reference instanceof DeviceReference
      ? reference.live()
      : wrongType('each argument of swap', 'a reference from at()', reference);
  swapRegions(regionOf(a), regionOf(b), policy);
}
