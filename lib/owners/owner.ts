// How owners are made, whether they are pointers or handles.

import { fail } from '../core/errors.js';
import { OWNERSHIP, type Owned, type Owner } from '../lifetime/ownership.js';
import { callSite, type EntryPoint } from '../lifetime/tracking.js';

/** @internal The first argument by which the library tells a constructor that a stack follows. */
export const WITH_STACK = Symbol('with stack');

type OwnerClass<Instance> = new (marker: typeof WITH_STACK, stack: string) => Instance;

/** @internal Where a user made an empty owner. An argument would be ignored, so it is refused. */
export function siteOfEmptyOwner(Class: EntryPoint, argument: unknown): string {
  if (argument === undefined || argument === null) return callSite(Class);
  return fail(
    'usage',
    `new ${Class.name}() makes an empty owner and takes no argument. To take over something of ` +
      `yours, call ${Class.name}.adopt().`,
  );
}

/** @internal A new owner of something, in addition to any that it has. */
export function newOwner<Target, Instance extends Owner<Target>>(
  Class: OwnerClass<Instance>,
  owned: Owned<Target>,
  stack: string,
): Instance {
  const owner = new Class(WITH_STACK, stack);
  owner[OWNERSHIP].join(owned);
  return owner;
}

/** @internal A new owner in the place of `source`, which is left empty. */
export function movedOwner<Target, Instance extends Owner<Target>>(
  Class: OwnerClass<Instance>,
  source: Owner<Target>,
  stack: string,
): Instance {
  source[OWNERSHIP].get();
  const owner = new Class(WITH_STACK, stack);
  owner[OWNERSHIP].assign(source[OWNERSHIP], stack);
  return owner;
}
