// The safety net: it tells an object when the garbage collector has found its token unreachable.
//
// No finalizer can run before the current job ends, so registration waits until then. A temporary
// that is freed within its frame is never registered, which saves most of what it would cost.

/** An object that users' handles hold and the library does not, so that it can be watched. */
export type Token = object;

/** What the registry holds. Emptying it is much cheaper than `FinalizationRegistry.unregister`. */
interface Registration {
  watcher: Watcher | null;
}

export interface Watcher {
  /** Only this file uses it. It is an index in `waiting` until the watcher is registered. */
  watchState: number | Registration | null;
  /** Called once the token has been collected, unless `unwatch` came first. */
  onCollected(): void;
}

const registry = new FinalizationRegistry<Registration>(({ watcher }) => watcher?.onCollected());
/** The first `count` of these wait to be registered. The arrays never shrink, so they never regrow. */
const waiting: (Watcher | null)[] = [];
const tokens: (Token | null)[] = [];
let count = 0;
let isScheduled = false;

export function watch(token: Token, watcher: Watcher): void {
  watcher.watchState = count;
  waiting[count] = watcher;
  tokens[count++] = token;
  if (!isScheduled) void Promise.resolve().then(registerAll);
  isScheduled = true;
}

export function unwatch(watcher: Watcher): void {
  const state = watcher.watchState;
  if (typeof state === 'number') {
    const last = waiting[--count]!;
    waiting[(last.watchState = state)] = last;
    tokens[state] = tokens[count]!;
    waiting[count] = tokens[count] = null;
  } else if (state) {
    state.watcher = null;
  }
  watcher.watchState = null;
}

function registerAll(): void {
  isScheduled = false;
  while (count > 0) {
    const watcher = waiting[--count]!;
    registry.register(tokens[count]!, (watcher.watchState = { watcher }));
    waiting[count] = tokens[count] = null;
  }
}
