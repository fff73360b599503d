// What the tracker knows of each WebGPU object. A record hangs off its object in a private field, which
// nobody else can see, and which is found several times as fast as an entry of a `WeakMap`.

import { TrackedBuffer } from './tracked-buffer.js';
import { BEFORE_ALL, BIND, HAS_UNKNOWN_VIEWS, newId, READ, WHOLE } from './tracked.js';
import { TrackedResource, Use, type Mode, type Tracked } from './tracked.js';
import type { Dependent, UsageScope } from './usage-scope.js';

/** A constructor may return any object, and a subclass then adds its fields to that one. */
class Itself {
  constructor(target: object) {
    return target;
  }
}

class Stamp extends Itself {
  #record: unknown;

  static get(target: unknown): unknown {
    return typeof target === 'object' && target !== null && #record in target
      ? target.#record
      : undefined;
  }

  static set<R>(target: object, record: R): R {
    (#record in target ? target : new Stamp(target)).#record = record;
    return record;
  }
}

export const recordOf = Stamp.get;
export const setRecord = Stamp.set;

export function trackedBuffer(raw: GPUBuffer): TrackedBuffer {
  const known = recordOf(raw);
  if (known instanceof TrackedBuffer) return known;
  const buffer = setRecord(raw, new TrackedBuffer(raw.label, raw.size));
  buffer.escapedAt = BEFORE_ALL;
  return buffer;
}

export class TrackedTexture extends TrackedResource {
  /** Whether the library saw `createTexture` make it. A canvas's texture expires unseen. */
  isLasting = false;
  /** The id of its views with each descriptor. */
  readonly viewIds = new Map<string, number>();

  constructor(label: string) {
    super(label, WHOLE);
    this.escapedAt = HAS_UNKNOWN_VIEWS;
  }
}

export function trackedTexture(raw: GPUTexture): TrackedTexture {
  const known = recordOf(raw);
  return known instanceof TrackedTexture ? known : setRecord(raw, new TrackedTexture(raw.label));
}

export function trackedQuerySet(raw: GPUQuerySet): TrackedResource {
  const known = recordOf(raw);
  return known instanceof TrackedResource
    ? known
    : setRecord(raw, new TrackedResource(raw.label, WHOLE));
}

export class ViewRecord {
  constructor(
    /** Views of one texture with equal descriptors have the same id. */
    readonly id: number,
    readonly texture: GPUTexture,
    /** The texture, or in a pool the owner that it had when the view was made or last asked for. */
    public tracked: Tracked,
  ) {}
}

/** A use of a texture or a view. It is null for a view of a texture that is not known. */
export function textureUse(
  target: GPUTexture | GPUTextureView,
  mode: Mode,
  binding = -1,
): Use | null {
  const record = recordOf(target);
  if (record instanceof ViewRecord) return new Use(record.tracked, 0, WHOLE, mode, binding);
  if (!('createView' in target)) return null;
  return new Use(trackedTexture(target).current, 0, WHOLE, mode, binding);
}

/** How a render pipeline steps through one vertex buffer. */
export interface VertexStep {
  readonly stride: number;
  readonly isPerInstance: boolean;
}

/** A layout, a pipeline, a sampler or an unknown view. */
export class ObjectRecord {
  readonly id = newId();
  /** For a layout that the library saw made, each entry by its binding number. */
  entries: ReadonlyMap<
    number,
    { readonly isReadOnly: boolean; readonly isDynamic: boolean }
  > | null = null;
  /** For a pipeline or its layout, the records of the layouts of its groups, as far as they are known. */
  groups: (ObjectRecord | undefined)[] = [];

  /** It is set once the object has been checked as an argument. */
  role: 'layout' | 'compute' | 'render' | null = null;
  /** For a pipeline, whether one of its layouts is known to have a dynamic offset. */
  hasDynamicOffsets = false;
  /** For a render pipeline that the library saw made, by slot. */
  vertexSteps: readonly (VertexStep | null)[] | null = null;

  modeOf(binding: number): Mode {
    return this.entries?.get(binding)?.isReadOnly ? READ : BIND;
  }

  /** For a pipeline, the record of one group's layout. */
  group(index: number): ObjectRecord {
    return (this.groups[index] ??= new ObjectRecord());
  }
}

export function objectRecord(raw: object): ObjectRecord {
  const known = recordOf(raw) ?? setRecord(raw, new ObjectRecord());
  // An argument of the wrong kind keeps its own record.
  return known instanceof ObjectRecord ? known : new ObjectRecord();
}

/** Host bytes in a bind group, which are good until the work that uses them is submitted. */
export interface HostBytes extends Dependent {
  /** Called for each use. `scopeClosed` follows as often. It throws if the bytes are gone. */
  retain(group: GPUBindGroup): void;
}

export class GroupRecord {
  hostBytes: HostBytes | null = null;
  #dynamic: { readonly of: readonly Use[]; readonly uses: readonly Use[] } | null = null;

  constructor(
    readonly label: string,
    /** Its layout's entries, if they are known. */
    readonly entries: ObjectRecord['entries'],
    public uses: readonly Use[],
    readonly hasUnknownView: boolean,
  ) {}

  /** Its uses when it is given dynamic offsets, with which a binding can reach any later block. */
  get dynamicUses(): readonly Use[] {
    if (this.#dynamic?.of !== this.uses) {
      this.#dynamic = { of: this.uses, uses: this.uses.map((use) => this.#widened(use)) };
    }
    return this.#dynamic.uses;
  }

  #widened(use: Use): Use {
    const { tracked, start, mode, binding } = use;
    const { resource } = tracked;
    const isDynamic = this.entries?.get(binding)?.isDynamic ?? true;
    if (!isDynamic || !(resource instanceof TrackedBuffer)) return use;
    if (resource.blocks && !resource.tenant)
      return resource.spanUse(start, resource.end, mode, binding);
    return new Use(tracked, start, resource.end, mode, binding);
  }
}

export class BundleRecord implements Dependent {
  constructor(
    /** It stays open until the bundle's first execution is submitted. */
    readonly scope: UsageScope,
    readonly uses: readonly Use[],
  ) {}

  scopeClosed(wasSubmitted: boolean): void {
    if (wasSubmitted) this.scope.close(true);
  }
}
