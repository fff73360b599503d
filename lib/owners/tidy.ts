import { checkFunction, isPlainObject, wrongType } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { runReporting } from '../core/reports.js';
import { isOwner, newOwners, OWNERSHIP, type Owner } from '../lifetime/ownership.js';

/**
 * Calls `body`, and then disposes each owner that was made during the call, except those in its
 * result and those given to {@link keep}. It disposes them if `body` throws, too. The result may be
 * an owner, arrays, maps, sets and plain objects of owners, or anything else.
 *
 * Calls nest: the owners in an inner result belong to the outer call. Memory that an older owner or
 * a cache has taken is left alone, as are the owners that a memory resource of yours makes.
 *
 * @throws What `body` throws, and `usage` if it is an `async` function or a generator. What a deleter throws goes
 * to {@link onError}.
 * @example
 * ```ts
 * const doubled = (x: DevicePtr<Float32Array>) => {
 *   const y = makeUnique(pool, Float32Array, x.length);
 *   dispatch(device, pipeline, [x, y], 1);
 *   return y;
 * };
 * using result = tidy(() => doubled(doubled(a))); // The inner temporary is freed.
 * ```
 */
export function tidy<T>(body: () => T): T {
  checkFunction('the body', body);
  // Only an async function and a generator have a tag.
  if (Symbol.toStringTag in body) {
    fail(
      'usage',
      'tidy() cannot follow an async function or a generator. Await outside it, or declare the owners with `using`.',
    );
  }
  const made: Owner[] = [];
  let returned = null as Set<Owner> | null;
  const result = freeingOnThrow(() => {
    const value = body();
    // This runs the result's getters, which may throw too.
    if (!isOwner(value)) returned = new Set(ownersIn(value));
    return value;
  }, made);
  for (let at = made.length - 1; at >= 0; at--) {
    const owner = made[at]!;
    if (returned ? returned.has(owner) : owner === result) newOwners.list?.push(owner);
    else tidyAway(owner);
  }
  return result;
}

/**
 * Takes an owner out of every {@link tidy} that is running, and returns it. It is then yours to dispose.
 *
 * @throws `usage` for anything but an owner, such as a view.
 */
export function keep<T extends Disposable>(owner: T): T {
  if (!isOwner(owner)) wrongType('what to keep', 'an owner', owner, 'For a view, keep its owner');
  owner[OWNERSHIP].isKept = true;
  return owner;
}

/** @internal Calls `body`, and lists the owners that it makes in `made`. If it throws, they are disposed. */
export function freeingOnThrow<T>(body: () => T, made: Owner[]): T {
  const outer = newOwners.list;
  newOwners.list = made;
  try {
    const result = body();
    newOwners.list = outer;
    return result;
  } catch (error) {
    newOwners.list = outer;
    made.reverse().forEach(tidyAway);
    throw error;
  }
}

/** @internal Disposes an owner unless it is kept. */
export function tidyAway(owner: Owner): void {
  const ownership = owner[OWNERSHIP];
  if (ownership.isKept) return;
  ownership.wasTidied = ownership.owned !== null;
  runReporting(() => owner.dispose());
}

/** @internal Whether a value is an array, a `Map`, a `Set` or a plain object, from any realm. */
export function isContainer(value: unknown): value is object {
  return Array.isArray(value) || isPlainObject(value) || isCollection(value);
}

function isCollection(value: unknown): value is Map<unknown, unknown> | Set<unknown> {
  const tag = (value as { [Symbol.toStringTag]?: unknown } | null)?.[Symbol.toStringTag];
  return tag === 'Map' || tag === 'Set';
}

/** @internal The owners in a value: itself, or those at any depth of its containers. */
export function ownersIn(value: unknown): Owner[] {
  const owners: Owner[] = [];
  // A set visits what is added to it meanwhile, and each value only once.
  const seen = new Set([value]);
  for (const each of seen) {
    if (isOwner(each)) owners.push(each);
    if (!isContainer(each)) continue;
    const members = isCollection(each) ? each.values() : valuesOf(each);
    for (const member of members) if (typeof member === 'object') seen.add(member);
  }
  return owners;
}

function valuesOf(container: object): unknown[] {
  const bySymbol = Object.getOwnPropertySymbols(container).map((key): unknown =>
    Reflect.get(container, key),
  );
  return [...(Object.values(container) as unknown[]), ...bySymbol];
}
