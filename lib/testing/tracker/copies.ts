// Sets the tracking hook of this copy of the library, and of the other copies in the realm. A page
// has two when an app bundles one and its checker another. Each marks its own buffers, so that they
// are never taken for raw ones, and only through its hook are its owners seen.

import type { SanitizerHook } from '../../lifetime/sanitizing.js';
import { copies, thisCopy, type LibraryCopy, type TrackingHook } from '../../lifetime/tracking.js';

/** Set while the hook is also wanted by the copies that have yet to load. */
let onCopyLoaded: ((copy: LibraryCopy) => void) | undefined;

/** Until `removeHook`, passes `hook` the events of this copy, or those of every copy. */
export function installHook(hook: TrackingHook, inEveryCopy: boolean): void {
  const install = (copy: LibraryCopy): void => copy.setHook(combined(copy.hooks.add(hook)));
  if (!inEveryCopy) return install(thisCopy);
  copies.loaded.forEach(install);
  copies.listeners.add((onCopyLoaded ??= install));
}

export function removeHook(hook: TrackingHook): void {
  if (onCopyLoaded) copies.listeners.delete(onCopyLoaded);
  onCopyLoaded = undefined;
  for (const copy of copies.loaded) {
    if (copy.hooks.delete(hook)) copy.setHook(combined(copy.hooks));
  }
}

/** Passes `hook` the events of every copy, and gives the function that stops that. */
export function installSanitizer(hook: SanitizerHook): () => void {
  const update = ({ sanitizers, setSanitizer }: LibraryCopy): void =>
    setSanitizer(sanitizers.size === 0 ? null : [...sanitizers].reduce(bothSanitizers));
  const install = (copy: LibraryCopy): void => (copy.sanitizers.add(hook), update(copy));
  copies.loaded.forEach(install);
  copies.listeners.add(install);
  return () => {
    copies.listeners.delete(install);
    for (const copy of copies.loaded) if (copy.sanitizers.delete(hook)) update(copy);
  };
}

/** A page has two if its own code calls `sanitize` while Playwright does. */
function bothSanitizers(first: SanitizerHook, second: SanitizerHook): SanitizerHook {
  return new Proxy(first, {
    get: (_, name: keyof SanitizerHook) =>
      name === 'quarantines'
        ? first.quarantines && second.quarantines
        : (...args: unknown[]) =>
            [first, second].forEach((hook) => void Reflect.apply(hook[name], hook, args)),
  });
}

function combined(hooks: ReadonlySet<TrackingHook>): TrackingHook | null {
  return hooks.size === 0 ? null : [...hooks].reduce(both);
}

/** Tells both hooks of each event. The first alone answers what is only a question. */
function both(first: TrackingHook, second: TrackingHook): TrackingHook {
  type Event = Exclude<keyof TrackingHook, 'stackAbove' | 'history'>;
  const events = (Object.keys(first) as Event[]).map((name) => [
    name,
    (...args: unknown[]): void => {
      for (const hook of [first, second]) Reflect.apply(hook[name], hook, args);
    },
  ]);
  return {
    ...(Object.fromEntries(events) as TrackingHook),
    stackAbove: first.stackAbove,
    history: first.history,
    insideResource: (call) => first.insideResource(() => second.insideResource(call)),
    trackOwner(kind, stack) {
      const trackers = [first.trackOwner(kind, stack), second.trackOwner(kind, stack)];
      return { holds: (control) => trackers.forEach((tracker) => tracker.holds(control)) };
    },
  };
}
