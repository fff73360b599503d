import '../core/disposal.js';
import { checkFunction, hasMethod, wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { onRejection, runReporting } from '../core/reports.js';
import { handledOnLoss, type DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import { isOwner, newOwners, OWNERSHIP, type Owner } from '../lifetime/ownership.js';
import { callSite } from '../lifetime/tracking.js';
import type { MemoryResource } from '../memory/memory-resource.js';
import { resourceAllocatorOf } from '../memory/sources.js';
import type { SharedHandle } from '../owners/handles.js';
import { freeingOnThrow, isContainer, keep, ownersIn, tidyAway } from '../owners/tidy.js';
import { Observation } from '../usage/observer.js';
import { UsageTracker } from '../usage/tracker.js';
import { Entries, type Entry } from './cache-entries.js';
import { pin } from './cache-pin.js';

export interface CacheOptions<K, V> {
  /**
   * Called for each entry that was evicted, once the call that needed its room has returned. The owners
   * in `value` are disposed by then. What it throws goes to {@link onError}.
   */
  readonly onEvict?: ((key: K, value: V) => unknown) | undefined;
}

/** A cache's figures at one moment. */
export interface CacheStats {
  readonly entries: number;
  /** The bytes of the owners in its values, and the part of those that is pinned. */
  readonly liveBytes: number;
  readonly pinnedBytes: number;
  readonly hits: number;
  readonly misses: number;
  readonly evictions: number;
}

const NO_INSTANCES = 'A cache does not look inside an instance of a class';

/** The owners that a cache has taken. */
const taken = new WeakSet<Owner>();

/** A load in flight, and the callers that wait for it. */
interface Load<V extends object> {
  readonly controller: AbortController;
  readonly callers: {
    resolve(handle: SharedHandle<V>): void;
    reject(reason: unknown): void;
    readonly stack: string;
  }[];
}

/**
 * Keeps GPU memory by key for as long as a budget has room. When the budget would refuse a request, from
 * anyone, the least recently used entries are evicted. An entry that is pinned, or that an unsubmitted
 * encoder uses, stays.
 *
 * A value is an owner, or arrays, maps, sets and plain objects of owners and other data. The cache owns it. `get`,
 * `load` and `find` give a handle of the value, which pins the entry until it is disposed.
 *
 * @example
 * ```ts
 * using budget = new LimitResource(device, { maxBytes: 256 << 20 });
 * using meshes = new DeviceCache<string, DevicePtr<Float32Array>>(budget);
 * using mesh = meshes.get('cube', () => makeUnique(budget, Float32Array, 108));
 * console.log(mesh.value.length);
 * ```
 */
export class DeviceCache<K = unknown, V extends object = object> implements Disposable {
  readonly #device: DeviceState;
  readonly #entries: Entries<K, V>;
  readonly #loads = new Map<K, Load<V>>();
  /** Null once it is disposed. */
  #observation: Observation | null;
  #hits = 0;
  #misses = 0;

  /**
   * The values should take their memory from `budget`, or from a pool or an arena on it.
   *
   * @throws `usage` unless `budget` is a `LimitResource`, or a resource on one.
   */
  constructor(budget: MemoryResource, options: CacheOptions<K, V> = {}) {
    const allocator = resourceAllocatorOf(budget);
    if (!allocator)
      wrongType('the budget', 'a LimitResource, or a pool or an arena on one', budget);
    if (allocator.headroom.bytes === Infinity)
      fail('usage', "The cache's resource has no budget. Put a LimitResource upstream of it.");
    checkOptions(options, ['onEvict']);
    const { onEvict = ignore } = options;
    checkFunction('onEvict', onEvict);
    this.#device = allocator.device;
    this.#entries = new Entries<K, V>(this.#device, (key, value) =>
      onRejection(onEvict(key, value)),
    );
    this.#observation = new Observation(this.#device, this);
  }

  /** The figures as they are now. */
  get stats(): CacheStats {
    const { byKey, liveBytes, pinnedBytes, evictions } = this.#entries;
    return {
      entries: byKey.size,
      liveBytes,
      pinnedBytes,
      hits: this.#hits,
      misses: this.#misses,
      evictions,
    };
  }

  /** Whether it has an entry for the key. That does not count as a use. */
  has(key: K): boolean {
    return this.#entries.byKey.has(key);
  }

  /**
   * A handle of the key's value, or `undefined` if there is none.
   *
   * @throws `disposed` after `dispose()`.
   */
  find(key: K): SharedHandle<V> | undefined {
    const entry = this.#lookUp(key);
    return entry && pin(this.#device, entry, callSite(this.find));
  }

  /**
   * A handle of the key's value, which `make` gives on a miss. If `make` throws, the owners that it has
   * made are disposed, except those given to {@link keep}.
   *
   * @throws What `make` throws, and `disposed`. It throws `usage` if `make` gives no value that a cache can
   * own, or outside {@link tidy} leaves an owner that is neither in the value, disposed nor kept.
   */
  get(key: K, make: () => V): SharedHandle<V> {
    checkFunction('make', make);
    const stack = callSite(this.get);
    const entry = this.#lookUp(key);
    if (entry) return pin(this.#device, entry, stack);
    const made: Owner[] = [];
    // A `tidy` around this call frees what is left over.
    const mustBeTaken = newOwners.list ? [] : made;
    const handle = freeingOnThrow(() => this.#insert(key, make(), mustBeTaken, [stack])[0]!, made);
    for (const owner of made) newOwners.list?.push(owner);
    return handle;
  }

  /**
   * As `get`, for a value that takes time. The callers of one key share one load. One that fails, or that
   * `delete` or `clear` aborts, leaves no entry. If `load` fails, the owners that it made before its first
   * `await` are disposed. Make the later ones inside {@link tidy}, or declare them with `using`.
   *
   * @throws `disposed` after `dispose()`. It rejects as `load` does, with the signal's reason, as `get`
   * throws for a bad value, and with `device-lost`.
   */
  load(key: K, load: (signal: AbortSignal) => V | PromiseLike<V>): Promise<SharedHandle<V>> {
    checkFunction('load', load);
    const stack = callSite(this.load);
    const entry = this.#lookUp(key);
    // Its caller gets the handle later, when a `tidy` around this call has ended.
    if (entry) return Promise.resolve(keep(pin(this.#device, entry, stack)));
    return handledOnLoss(
      new Promise((resolve, reject) => {
        const known = this.#loads.get(key);
        if (known) return void known.callers.push({ resolve, reject, stack });
        void this.#startLoad(
          key,
          { controller: new AbortController(), callers: [{ resolve, reject, stack }] },
          load,
        );
      }),
    );
  }

  /** Removes the key's entry, or aborts its load, and says whether it had one. A pinned value lasts until its handles go. */
  delete(key: K): boolean {
    const [entry, load] = [this.#entries.byKey.get(key), this.#loads.get(key)];
    if (entry) this.#entries.remove(entry);
    if (load) this.#abort(key, load);
    return entry !== undefined || load !== undefined;
  }

  /** Deletes every key. */
  clear(): void {
    for (const key of [...this.#entries.byKey.keys(), ...this.#loads.keys()]) this.delete(key);
  }

  /** Clears it, and refuses further use. */
  dispose(): void {
    const observation = this.#observation;
    this.#observation = null;
    this.clear();
    observation?.end();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #checkOpen(): void {
    if (!this.#observation)
      fail('disposed', 'The cache was disposed. Keep it for as long as it is used.');
  }

  #lookUp(key: K): Entry<K, V> | undefined {
    this.#checkOpen();
    const entry = this.#entries.byKey.get(key);
    if (entry) this.#hits++;
    else this.#misses++;
    return entry;
  }

  /**
   * Takes a value and gives a handle for each stack, or else frees the value. Making it ran users' code,
   * which may have done anything to the cache.
   */
  #insert(key: K, value: V, made: readonly Owner[], stacks: readonly string[]): SharedHandle<V>[] {
    const { frees } = this.#device.get(UsageTracker);
    // No deleter runs until the entry is pinned.
    frees.enter();
    try {
      this.#checkOpen();
      const known = this.#entries.byKey.get(key);
      if (known) disposeOwnersIn(value);
      const entry = known ?? this.#entries.add(key, value, takeOwners(value, made));
      return stacks.map((stack) => pin(this.#device, entry, stack));
    } catch (error) {
      disposeOwnersIn(value);
      throw error;
    } finally {
      frees.leave();
    }
  }

  async #startLoad(
    key: K,
    load: Load<V>,
    loadValue: (signal: AbortSignal) => V | PromiseLike<V>,
  ): Promise<void> {
    const device = this.#device;
    const { signal } = load.controller;
    const onLoss = (): void => this.#abort(key, load, device.lossError);
    if (device.isLost) return onLoss();
    this.#loads.set(key, load);
    device.onLoss(onLoss);
    signal.addEventListener('abort', () => device.offLoss(onLoss));
    const made: Owner[] = [];
    try {
      const value = await freeingOnThrow(() => loadValue(signal), made);
      if (signal.aborted) return disposeOwnersIn(value);
      this.#loads.delete(key);
      // All the pins are taken now, so that nothing can evict the entry before a caller wakes.
      const stacks = load.callers.map(({ stack }) => stack);
      this.#insert(key, value, made, stacks).forEach((handle, at) =>
        load.callers[at]!.resolve(handle),
      );
      device.offLoss(onLoss);
    } catch (error) {
      made.forEach(tidyAway);
      for (const { reject } of load.callers) reject(error);
      this.#abort(key, load, error);
    }
  }

  #abort(key: K, load: Load<V>, reason?: unknown): void {
    if (this.#loads.get(key) === load) this.#loads.delete(key);
    load.controller.abort(reason);
    for (const { reject } of load.callers) reject(load.controller.signal.reason);
  }

  static {
    describeClass(
      this,
      'DeviceCache',
      ({ stats }: DeviceCache) => `${stats.entries} entries, ${stats.liveBytes} bytes`,
    );
  }
}

/** Makes the owners in a value a cache's. It throws, and takes none, unless a cache can own all of it. */
function takeOwners(value: unknown, made: readonly Owner[]): Owner[] {
  if (hasMethod(value, 'then'))
    fail('usage', 'get() needs a value at once. For a promise of one, use load().');
  if (!isOwner(value) && !isContainer(value))
    wrongType(
      'the value',
      'an owner, an array, a map, a set or a plain object',
      value,
      NO_INSTANCES,
    );
  const owners = ownersIn(value);
  refuseStrays(made, new Set(owners));
  for (const owner of owners) {
    const { backing, label, byteLength } = owner[OWNERSHIP].get().control;
    if (taken.has(owner)) {
      fail(
        'usage',
        `The owner of ${named(label)} is in another entry. Share it, and give each entry a clone().`,
      );
    }
    // Memory that could not be made would fail at every hit.
    backing?.checkSucceeded(label, byteLength);
  }
  for (const owner of owners) {
    taken.add(owner);
    owner[OWNERSHIP].isKept = true;
  }
  return owners;
}

/** Nothing would free an owner that the cache cannot find in the value. */
function refuseStrays(made: readonly Owner[], found: ReadonlySet<Owner>): void {
  for (const owner of made) {
    const { owned, isKept } = owner[OWNERSHIP];
    if (!owned || isKept || found.has(owner)) continue;
    fail(
      'usage',
      `The owner of ${named(owned.control.label)} was made for an entry, but is not in its value. ` +
        `Put it there, dispose it, or give it to keep(). ${NO_INSTANCES}.`,
    );
  }
}

/** Frees a value that no entry will have. */
function disposeOwnersIn(value: unknown): void {
  if (hasMethod(value, 'then')) (value as PromiseLike<unknown>).then(disposeOwnersIn, ignore);
  for (const owner of ownersIn(value)) if (!taken.has(owner)) runReporting(() => owner.dispose());
}
