import type { Lease } from '../core/allocation.js';

/** Memory that the safety net looks after. */
export interface Rescuable {
  /** Its place among the newcomers, or -1 once it is registered. */
  newcomerIndex: number;
  rescue(): void;
}

const registry = new FinalizationRegistry<Rescuable>((memory) => memory.rescue());

// No finalizer runs before the current job ends, so registering waits until then. That spares the
// temporaries of a frame what would be most of their cost.
const newcomers: Rescuable[] = [];
const leases: Lease[] = [];
let scheduled = false;

/** Rescues `memory` if `lease` is collected before `unwatch`. */
export function watch(memory: Rescuable, lease: Lease): void {
  memory.newcomerIndex = newcomers.push(memory) - 1;
  leases.push(lease);
  if (!scheduled) void Promise.resolve().then(registerNewcomers);
  scheduled = true;
}

export function unwatch(memory: Rescuable): void {
  const index = memory.newcomerIndex;
  if (index < 0) {
    registry.unregister(memory);
    return;
  }
  const [last, lease] = [newcomers.pop()!, leases.pop()!];
  if (last === memory) return;
  newcomers[(last.newcomerIndex = index)] = last;
  leases[index] = lease;
}

function registerNewcomers(): void {
  scheduled = false;
  for (let memory; (memory = newcomers.pop()); memory.newcomerIndex = -1) {
    registry.register(leases.pop()!, memory, memory);
  }
}
