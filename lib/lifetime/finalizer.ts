// The safety net: it tells an object when the garbage collector has found its token unreachable.
//
// No finalizer can run before the current job ends, so registration waits until then. A temporary
// that is freed within its frame is never registered, which saves most of what it would cost.

/** An empty object that users' handles hold and the library does not, so that it can be watched. */
export type Token = object;

export interface Watcher {
  /** Called once the token has been collected, unless `unwatch` came first. */
  onCollected(): void;
}

export interface Watch {
  /** Null after `unwatch`. Clearing this is much cheaper than `FinalizationRegistry.unregister`. */
  watcher: Watcher | null;
  /** Its index in `unregistered`, or -1 once it is registered. */
  index: number;
}

const registry = new FinalizationRegistry<Watch>(({ watcher }) => watcher?.onCollected());
const unregistered: Watch[] = [];
/** The token of each entry of `unregistered`. */
const tokens: Token[] = [];
let scheduled = false;

export function watch(token: Token, watcher: Watcher): Watch {
  const entry = { watcher, index: unregistered.length };
  unregistered.push(entry);
  tokens.push(token);
  if (!scheduled) void Promise.resolve().then(registerAll);
  scheduled = true;
  return entry;
}

export function unwatch(entry: Watch): void {
  const { index } = entry;
  entry.watcher = null;
  if (index < 0) return;
  entry.index = -1;
  const last = unregistered.pop()!;
  const token = tokens.pop()!;
  if (last === entry) return;
  unregistered[(last.index = index)] = last;
  tokens[index] = token;
}

function registerAll(): void {
  scheduled = false;
  for (let entry; (entry = unregistered.pop()); entry.index = -1) {
    registry.register(tokens.pop()!, entry);
  }
}
