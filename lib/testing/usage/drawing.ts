// Follows what a pass has bound at each draw or dispatch. The tracker needs only the bindings, so
// these wrappers go on top of its own, and only while a check listens.

import type { Method } from '../../device/patch.js';
import { INDIRECT_BYTES, type FinishedBundle } from '../../usage/observe-pass.js';
import { Interceptor, type Wrappers } from '../../usage/recording.js';
import { GroupRecord, recordOf, trackedBuffer } from '../../usage/records.js';
import { TrackedBuffer } from '../../usage/tracked-buffer.js';
import { HAS_UNKNOWN_VIEWS, READ, type Use } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall } from '../stacks/current-call.js';
import { useListeners, writeClock, type QueueRecord, type RangeUse } from './events.js';
import { recordOfRaw, recordOfTracked } from './resources.js';

/** What a group, a buffer or a bundle reaches. */
interface Reach {
  readonly uses: readonly RangeUse[];
  /** What else it may reach, through objects that are older than the watch. */
  readonly unknown: 'nothing' | 'views' | 'anything';
}

const UNKNOWN: Reach = { uses: [], unknown: 'anything' };

// The kinds of slot that a pass has.
const GROUP_SLOTS = 0;
const VERTEX_SLOTS = 1;
const INDEX_SLOTS = 2;

class Drawing {
  readonly #slots: (Reach | null | undefined)[][] = [[], [], []];
  /** What has been bound since the last draw. */
  #fresh: Reach[] = [];
  #drewAt = -1;
  /** For a bundle's encoder, all that its draws use. They count when the bundle is executed. */
  readonly #drawn: Set<Reach> | null;

  constructor(
    readonly queue: QueueRecord,
    readonly scope: UsageScope,
  ) {
    this.#drawn = scope.kind === 'render bundle' ? new Set() : null;
    if (this.#drawn) drawnInBundles.set(scope, this.#drawn);
  }

  bind(kind: number, slot: number, reach: Reach | null): void {
    const slots = this.#slots[kind]!;
    const replaced = this.#fresh.indexOf(slots[slot]!);
    if (replaced >= 0) this.#fresh.splice(replaced, 1);
    slots[slot] = reach;
    if (!reach) return;
    this.#fresh.push(reach);
    if (!this.#drawn) this.#tellBound(reach);
  }

  draw(): void {
    if (this.#drewAt === writeClock.now) for (const reach of this.#fresh) this.#tellRan(reach);
    else
      for (const slots of this.#slots) for (const reach of slots) if (reach) this.#tellRan(reach);
    this.#drewAt = writeClock.now;
    this.#fresh = [];
  }

  /** For indirect arguments and for bundles. */
  useOnce(reach: Reach): void {
    if (!this.#drawn) this.#tellBound(reach);
    this.#tellRan(reach);
  }

  unbindAll(): void {
    for (const slots of this.#slots) slots.length = 0;
    this.#fresh = [];
  }

  #tellBound({ uses }: Reach): void {
    for (const listener of useListeners) {
      for (const use of uses) listener.bound?.(this.queue, this.scope, use);
    }
  }

  #tellRan(reach: Reach): void {
    if (this.#drawn) return void this.#drawn.add(reach);
    const { queue, scope } = this;
    for (const listener of useListeners) {
      for (const use of reach.uses) listener.ran?.(queue, scope, use);
      if (reach.unknown !== 'nothing')
        listener.ranUnknown?.(queue, scope, reach.unknown === 'views');
    }
  }
}

const drawings = new WeakMap<object, Drawing>();
const drawnInBundles = new WeakMap<UsageScope, Set<Reach>>();
/** By the tracker's list of a group's uses, which a group keeps from frame to frame. */
const reaches = new WeakMap<readonly Use[], Reach>();

export function rangeUse({ tracked, start, end, mode }: Use, shift = 0, isExact = true): RangeUse {
  const resource = recordOfTracked(tracked.resource);
  return { resource, start: start + shift, end: end + shift, mode, isExact };
}

function reachOf(uses: readonly Use[], unknown: Reach['unknown'], isExact = true): Reach {
  let reach = reaches.get(uses);
  if (!reach)
    reaches.set(uses, (reach = { uses: uses.map((use) => rangeUse(use, 0, isExact)), unknown }));
  return reach;
}

function reachOfGroup(
  group: unknown,
  offsets?: ArrayLike<number>,
  first = 0,
  count?: number,
): Reach {
  const record = recordOf(group);
  if (!(record instanceof GroupRecord)) return UNKNOWN;
  const unknown = record.hasUnknownView ? 'views' : 'nothing';
  count ??= offsets?.length ?? (offsets ? -1 : 0);
  if (count === 0) return reachOf(record.uses, unknown);
  const dynamic = dynamicBindings(record);
  if (dynamic.length !== count) return reachOf(record.dynamicUses, unknown, false);
  const uses = record.uses.map((use) => {
    const at = dynamic.indexOf(use.binding);
    return rangeUse(use, at < 0 ? 0 : offsets![first + at]);
  });
  return { uses, unknown };
}

const dynamicOfGroups = new WeakMap<GroupRecord, number[]>();

/** The bindings that take offsets, in their order. If the layout is not known, each buffer may. */
function dynamicBindings(record: GroupRecord): number[] {
  let bindings = dynamicOfGroups.get(record);
  if (bindings) return bindings;
  bindings = record.entries
    ? [...record.entries].flatMap(([binding, { isDynamic }]) => (isDynamic ? binding : []))
    : record.uses.flatMap(({ tracked, binding }) =>
        tracked.resource instanceof TrackedBuffer ? binding : [],
      );
  dynamicOfGroups.set(
    record,
    bindings.sort((a, b) => a - b),
  );
  return bindings;
}

function reachOfBuffer(buffer: GPUBuffer, start = 0, size?: number): Reach {
  const end = size === undefined ? trackedBuffer(buffer).end : start + size;
  const use = { resource: recordOfRaw(buffer), start, end, mode: READ, isExact: true } as const;
  return { uses: [use], unknown: 'nothing' };
}

function reachesOfBundle(bundle: GPURenderBundle): Iterable<Reach> {
  const record = (recordOf(bundle) as FinishedBundle | undefined)?.record;
  if (!record) return [UNKNOWN];
  const { scope, uses } = record;
  const unknown =
    scope.blindUntil < HAS_UNKNOWN_VIEWS
      ? 'nothing'
      : scope.blindUntil === HAS_UNKNOWN_VIEWS
        ? 'views'
        : 'anything';
  return drawnInBundles.get(scope) ?? [reachOf(uses, unknown)];
}

/** A wrapper that calls `note` once the tracker and WebGPU have accepted the call. */
function after(note: (drawing: Drawing, ...args: never[]) => void): Wrappers[string] {
  return (original): Method =>
    function wrapper(...args) {
      const result = original.apply(this, args);
      const drawing = drawings.get(this as object);
      currentCall.begin(wrapper);
      if (drawing) note(drawing, ...args);
      return result;
    };
}

const drawing = after((pass) => pass.draw());

function drawingIndirectly(byteLength: number): Wrappers[string] {
  return after((pass, buffer: GPUBuffer, offset: number) => {
    pass.useOnce(reachOfBuffer(buffer, offset, byteLength));
    pass.draw();
  });
}

const executing = after((pass, bundles: GPURenderBundle[]) => {
  for (const bundle of bundles) for (const reach of reachesOfBundle(bundle)) pass.useOnce(reach);
  pass.unbindAll();
});

const interceptor = new Interceptor({
  setBindGroup: after(
    (pass, slot: number, group: unknown, offsets?: Uint32Array, first?: number, count?: number) =>
      pass.bind(GROUP_SLOTS, slot, group ? reachOfGroup(group, offsets, first, count) : null),
  ),
  setVertexBuffer: after(
    (pass, slot: number, buffer: GPUBuffer | null, offset?: number, size?: number) =>
      pass.bind(VERTEX_SLOTS, slot, buffer ? reachOfBuffer(buffer, offset, size) : null),
  ),
  setIndexBuffer: after(
    (pass, buffer: GPUBuffer, _format: string, offset?: number, size?: number) =>
      pass.bind(INDEX_SLOTS, 0, reachOfBuffer(buffer, offset, size)),
  ),
  draw: drawing,
  drawIndexed: drawing,
  dispatchWorkgroups: drawing,
  drawIndirect: drawingIndirectly(INDIRECT_BYTES.drawIndirect),
  drawIndexedIndirect: drawingIndirectly(INDIRECT_BYTES.drawIndexedIndirect),
  dispatchWorkgroupsIndirect: drawingIndirectly(INDIRECT_BYTES.dispatchWorkgroupsIndirect),
  executeBundles(original) {
    const execute = executing(original);
    return function (bundles: Iterable<GPURenderBundle>) {
      // The iterable may be one that can be read only once.
      return execute.call(this, [...bundles] as never);
    };
  },
});

export function followDrawing(encoder: object, queue: QueueRecord, scope: UsageScope): void {
  drawings.set(encoder, new Drawing(queue, scope));
  interceptor.install(encoder);
}
