// What checks know of each buffer, texture and query set that the usage tracker has met. A record is
// found by the raw object, and by what any copy's tracker knows that as. It keeps neither alive.

import type { Backing } from '../../lifetime/sanitizing.js';
import {
  recordOf,
  setRecord,
  trackedBuffer,
  trackedQuerySet,
  trackedTexture,
  TrackedTexture,
} from '../../usage/records.js';
import { TrackedBuffer } from '../../usage/tracked-buffer.js';
import { TrackedResource } from '../../usage/tracked.js';
import type { Raw } from '../tracker/raw-allocations.js';

export class ResourceRecord {
  readonly kind: 'buffer' | 'texture' | 'query-set';
  /** Whether it was made while its device was watched, so that every group that binds it is known. */
  isNew = false;
  madeAt = '';
  /** For a canvas's texture, whether the task that got it has ended. WebGPU does not say when it expires. */
  mayHaveExpired = false;
  destroyedAt: string | null = null;
  /** These two belong to the sanitizer and to drawing.ts. A draw would spend most of its time looking them up. */
  shadow: { readonly history: object | null } | null = null;
  reach: object | null = null;
  #raw: WeakRef<Raw> | null = null;
  #label: string;

  constructor(readonly tracked: TrackedResource) {
    const isTexture = tracked instanceof TrackedTexture;
    this.kind = tracked instanceof TrackedBuffer ? 'buffer' : isTexture ? 'texture' : 'query-set';
    this.#label = tracked.label;
  }

  /** Whether it matters which part of it a command uses. For most resources and frames it does not. */
  get hasRecentWrites(): boolean {
    return !!this.shadow?.history;
  }

  get hasRaw(): boolean {
    return this.#raw !== null;
  }

  get raw(): Raw | undefined {
    return this.#raw?.deref();
  }

  set raw(raw: Raw) {
    this.#raw ??= new WeakRef(raw);
  }

  get label(): string {
    return this.readLabel();
  }

  /** Some engines set a label after creation. The last that was read outlasts the raw object. */
  readLabel(): string {
    return (this.#label = this.raw?.label ?? this.#label);
  }
}

const byRaw = new WeakMap<Raw, ResourceRecord>();

export function recordOfTracked(tracked: TrackedResource): ResourceRecord {
  return findRecord(tracked) ?? setRecord(tracked, new ResourceRecord(tracked));
}

export function recordOfRaw(raw: Raw): ResourceRecord {
  const known = findRecord(recordOf(raw));
  return known?.hasRaw ? known : (byRaw.get(raw) ?? link(raw, trackedOf(raw)));
}

/** The library's own buffers do not lead to their records until users have had them. */
export function recordOfBacking({ raw, tracked }: Backing): ResourceRecord {
  if (tracked instanceof TrackedResource) return byRaw.get(raw) ?? link(raw, tracked);
  return setRecord(tracked, recordOfRaw(raw));
}

/** The record of what any copy's tracker knows, if a check has met that. */
export function findRecord(tracked: unknown): ResourceRecord | undefined {
  return recordOf(tracked) as ResourceRecord | undefined;
}

function link(raw: Raw, tracked: TrackedResource): ResourceRecord {
  const record = recordOfTracked(tracked);
  record.raw = raw;
  byRaw.set(raw, record);
  return record;
}

function trackedOf(raw: Raw): TrackedResource {
  if ('getMappedRange' in raw) return trackedBuffer(raw);
  return 'createView' in raw ? trackedTexture(raw) : trackedQuerySet(raw);
}
