// Follows what a pass has bound at each draw or dispatch. The tracker needs only the bindings, so
// these wrappers go on top of its own, and only while a check listens.

import type { Method } from '../../device/patch.js';
import { INDIRECT_BYTES, type FinishedBundle } from '../../usage/observe-pass.js';
import { Interceptor, type Wrappers } from '../../usage/recording.js';
import { GroupRecord, ObjectRecord, recordOf, setRecord } from '../../usage/records.js';
import { TrackedBuffer } from '../../usage/tracked-buffer.js';
import { HAS_UNKNOWN_VIEWS, READ, type Use } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall } from '../stacks/current-call.js';
import { useListeners, writeClock, type QueueRecord, type RangeUse } from './events.js';
import { recordOfRaw, recordOfTracked } from './resources.js';
import { elementsOf, verticesOf, type Draw } from './vertex-ranges.js';

/** What a group, a buffer or a bundle reaches. */
interface Reach {
  readonly uses: readonly RangeUse[];
  /** What else it may reach, through objects that are older than the watch. */
  readonly unknown: 'nothing' | 'views' | 'anything';
}

const UNKNOWN: Reach = { uses: [], unknown: 'anything' };
const INDIRECT = { first: 0, count: NaN, firstInstance: 0, instanceCount: NaN, baseVertex: 0 };

/** More than any device has of a kind. WebGPU refuses a higher one later. */
const MAX_SLOTS = 64;

class Drawing {
  pipeline: unknown = null;
  readonly #groups: (Reach | null | undefined)[] = [];
  /** For each group's slot, the time of the writes when a draw last used what it has, or -1. */
  readonly #drewAt: number[] = [];
  readonly #vertices: (RangeUse | undefined)[] = [];
  #indices: RangeUse | null = null;
  #indexBytes = 0;
  /** For a bundle's encoder, all that its draws use. They count when the bundle is executed. */
  readonly #drawn: Set<Reach> | null;

  constructor(
    readonly queue: QueueRecord,
    readonly scope: UsageScope,
  ) {
    this.#drawn = scope.kind === 'render bundle' ? new Set() : null;
    if (this.#drawn) drawnInBundles.set(scope, this.#drawn);
  }

  bindGroup(slot: number, reach: Reach | null): void {
    if (!(slot < MAX_SLOTS)) return;
    this.#groups[slot] = reach;
    this.#drewAt[slot] = -1;
    if (reach) this.#tellBound(reach);
  }

  bindVertices(slot: number, reach: Reach | null): void {
    if (!(slot < MAX_SLOTS)) return;
    this.#vertices[slot] = reach?.uses[0];
    if (reach) this.#tellBound(reach);
  }

  bindIndices(reach: Reach, format: GPUIndexFormat): void {
    this.#indices = reach.uses[0]!;
    this.#indexBytes = format === 'uint16' ? 2 : 4;
    this.#tellBound(reach);
  }

  useGroups(): void {
    for (let slot = 0; slot < this.#groups.length; slot++) {
      const reach = this.#groups[slot];
      if (!reach || this.#drewAt[slot] === writeClock.now) continue;
      this.#drewAt[slot] = writeClock.now;
      this.#tellRan(reach);
    }
  }

  draw(count: number, instanceCount = 1, first = 0, firstInstance = 0): void {
    this.useGroups();
    if (!this.#vertices.some(this.#matters)) return;
    this.#useVertices({ first, count, firstInstance, instanceCount, baseVertex: 0, picker: null });
  }

  drawIndexed(
    count: number,
    instanceCount = 1,
    first = 0,
    baseVertex = 0,
    firstInstance = 0,
  ): void {
    this.useGroups();
    const indices = this.#indices;
    if (!indices || !(this.#matters(indices) || this.#vertices.some(this.#matters))) return;
    const picker = elementsOf(indices, this.#indexBytes, first, count);
    this.#usePart(picker);
    this.#useVertices({ first, count, firstInstance, instanceCount, baseVertex, picker });
  }

  drawIndirect(args: Reach, isIndexed: boolean): void {
    this.useOnce(args);
    this.useGroups();
    const draw = { ...INDIRECT, picker: args.uses[0]! };
    if (isIndexed && this.#indices) this.#usePart(verticesOf(this.#indices, undefined, draw));
    this.#useVertices(draw);
  }

  /** For indirect arguments and for bundles. */
  useOnce(reach: Reach): void {
    this.#tellBound(reach);
    this.#tellRan(reach);
  }

  unbindAll(): void {
    this.#groups.length = this.#vertices.length = 0;
    this.#indices = null;
  }

  /** A bundle may be executed after any write. */
  readonly #matters = (use: RangeUse | undefined): boolean =>
    use !== undefined && (this.#drawn !== null || use.resource.hasRecentWrites);

  #useVertices(draw: Draw): void {
    const record = recordOf(this.pipeline);
    const steps = record instanceof ObjectRecord ? record.vertexSteps : null;
    this.#vertices.forEach((bound, slot) => {
      if (!this.#matters(bound)) return;
      this.#usePart(verticesOf(bound!, steps ? (steps[slot] ?? null) : undefined, draw));
    });
  }

  #usePart(use: RangeUse | null): void {
    if (use && use.start < use.end) this.#tellRan({ uses: [use], unknown: 'nothing' });
  }

  #tellBound({ uses }: Reach): void {
    if (this.#drawn) return;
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

export function rangeUse({ tracked, start, end, mode }: Use, shift = 0, isExact = true): RangeUse {
  const resource = recordOfTracked(tracked.resource);
  return { resource, start: start + shift, end: end + shift, mode, isExact };
}

/** It is kept on the tracker's list of uses, which a group or a bundle has from frame to frame. */
function reachOf(uses: readonly Use[], unknown: Reach['unknown'], isExact = true): Reach {
  const known = recordOf(uses) as Reach | undefined;
  return known ?? setRecord(uses, { uses: uses.map((use) => rangeUse(use, 0, isExact)), unknown });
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
  const resource = recordOfRaw(buffer);
  const end = size === undefined ? resource.tracked.end : start + size;
  const last = resource.reach as Reach | null;
  if (last?.uses[0]!.start === start && last.uses[0].end === end) return last;
  const reach: Reach = {
    uses: [{ resource, start, end, mode: READ, isExact: true }],
    unknown: 'nothing',
  };
  return (resource.reach = reach);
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
      if (drawing) note(drawing, args[0]!, args[1]!, args[2]!, args[3]!, args[4]!);
      return result;
    };
}

function drawingIndirectly(name: 'drawIndirect' | 'drawIndexedIndirect'): Wrappers[string] {
  return after((pass, buffer: GPUBuffer, offset: number) =>
    pass.drawIndirect(reachOfBuffer(buffer, offset, INDIRECT_BYTES[name]), name !== 'drawIndirect'),
  );
}

const executing = after((pass, bundles: GPURenderBundle[]) => {
  for (const bundle of bundles) for (const reach of reachesOfBundle(bundle)) pass.useOnce(reach);
  pass.unbindAll();
});

const interceptor = new Interceptor({
  setBindGroup: after(
    (pass, slot: number, group: unknown, offsets?: Uint32Array, first?: number, count?: number) =>
      pass.bindGroup(slot, group ? reachOfGroup(group, offsets, first, count) : null),
  ),
  setVertexBuffer: after(
    (pass, slot: number, buffer: GPUBuffer | null, offset?: number, size?: number) =>
      pass.bindVertices(slot, buffer ? reachOfBuffer(buffer, offset, size) : null),
  ),
  setIndexBuffer: after(
    (pass, buffer: GPUBuffer, format: GPUIndexFormat, offset?: number, size?: number) =>
      pass.bindIndices(reachOfBuffer(buffer, offset, size), format),
  ),
  setPipeline: after((pass, pipeline: unknown) => void (pass.pipeline = pipeline)),
  draw: after((pass, ...args: Parameters<Drawing['draw']>) => pass.draw(...args)),
  drawIndexed: after((pass, ...args: Parameters<Drawing['drawIndexed']>) =>
    pass.drawIndexed(...args),
  ),
  drawIndirect: drawingIndirectly('drawIndirect'),
  drawIndexedIndirect: drawingIndirectly('drawIndexedIndirect'),
  dispatchWorkgroups: after((pass) => pass.useGroups()),
  dispatchWorkgroupsIndirect: after((pass, buffer: GPUBuffer, offset: number) => {
    pass.useOnce(reachOfBuffer(buffer, offset, INDIRECT_BYTES.dispatchWorkgroupsIndirect));
    pass.useGroups();
  }),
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
