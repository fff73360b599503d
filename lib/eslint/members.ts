// What the members of pointers, handles and vectors do to their ownership.

/** The methods that leave an owner empty, each with the word for it in a message. */
export const EMPTYING: ReadonlyMap<string, string> = new Map([
  ['move', 'moved'],
  ['share', 'moved by share()'],
  ['release', 'released'],
  ['reset', 'reset'],
  ['dispose', 'disposed'],
]);

/** The methods that can give an empty owner something to own. Each changes its argument too. */
export const REFILLING: ReadonlySet<string> = new Set(['assign', 'swap']);

/** The members by which a program finds out whether an owner is empty. */
export const CHECKING: ReadonlySet<string> = new Set(['empty', 'get', 'useCount', 'sameOwner']);

/** The methods after which a resource may outlive the owner that they were called on. */
export const HANDING_ON: ReadonlySet<string> = new Set([
  ...['move', 'share', 'release', 'swap'],
  ...['clone', 'alias', 'weak'],
]);

/** The members that give out the resource itself. */
export const EXPOSING: ReadonlySet<string> = new Set(['buffer', 'get', 'value', 'array']);

/** Whether a member throws when its owner is empty. */
export function needsContents(name: string): boolean {
  const harmless = ['label', 'deleter', 'reset', 'dispose'];
  return !CHECKING.has(name) && !REFILLING.has(name) && !harmless.includes(name);
}
