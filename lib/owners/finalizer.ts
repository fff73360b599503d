import type { Lease } from '../core/allocation.js';

/** One allocation's place in the safety net. */
export interface Watch {
  /** Null once it is freed. Unregistering would cost more than all the rest of a free. */
  memory: { rescue(): void } | null;
  /** Its place among the newcomers, or -1 once it is registered. */
  index: number;
}

const registry = new FinalizationRegistry<Watch>(({ memory }) => memory?.rescue());

// No finalizer runs before the current job ends, so registering waits until then. That spares the
// temporaries of a frame what would be most of their cost.
const newcomers: Watch[] = [];
const leases: Lease[] = [];
let scheduled = false;

/** Rescues `memory` if `lease` is collected before `unwatch`. */
export function watch(memory: Watch['memory'], lease: Lease): Watch {
  const entry = { memory, index: newcomers.length };
  newcomers.push(entry);
  leases.push(lease);
  if (!scheduled) void Promise.resolve().then(registerNewcomers);
  scheduled = true;
  return entry;
}

export function unwatch(entry: Watch): void {
  const { index } = entry;
  entry.memory = null;
  if (index < 0) return;
  const [last, lease] = [newcomers.pop()!, leases.pop()!];
  if (last === entry) return;
  newcomers[(last.index = index)] = last;
  leases[index] = lease;
}

function registerNewcomers(): void {
  scheduled = false;
  for (let entry; (entry = newcomers.pop()); entry.index = -1) {
    registry.register(leases.pop()!, entry);
  }
}
