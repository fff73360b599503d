// What the sanitizer knows of the bytes of one resource, as AddressSanitizer's shadow memory does.

import { RangeMap } from '../../core/range-map.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { writeClock, type QueueRecord } from '../usage/events.js';
import type { ResourceRecord } from '../usage/resources.js';
import type { Sighting } from './tally.js';
import type { Work } from './work.js';
import type { WriteHistory } from './write-history.js';

/** Some memory from its allocation to its free: a raw resource, or what an owner has. */
export interface Life {
  readonly queue: QueueRecord;
  /** Null for a raw resource, whose label can change. */
  readonly label: string | null;
  readonly start: number;
  readonly end: number;
  readonly byteLength: number;
  readonly madeAt: string;
  readonly bornAt: number;
  freedAt: string;
  /** How many of the library's operations may have written it, other than from the host. */
  deviceWrites: number;
}

export class Shadow {
  /** The latest owner of each address, and of any. */
  owners: RangeMap<Life> | null = null;
  latestOwner: Life | null = null;
  /** These three are null while they are empty, which for most resources is always. */
  quarantined: RangeMap<true> | null = null;
  unwritten: RangeMap<Life> | null = null;
  unused: RangeMap<Life> | null = null;
  history: WriteHistory<Work> | null = null;
  /** For each address that has lost a write without proof of a bug, the call that replaced it. */
  filledLate: RangeMap<number> | null = null;
  /** The scope whose work listed it last, which spares that from listing it again. */
  lastScope: UsageScope | null = null;
  /** The last call that was reported for using it after its free. */
  reportedCall = 0;
  /** Whether the library would have destroyed it by now, had the check not made its free wait. */
  isOverdue = false;
  /** Whether it has had a finding, so that each of its events is worth a stack. */
  isSuspect = false;

  constructor(
    readonly resource: ResourceRecord,
    /** That of the sanitizer which it belongs to. */
    readonly serial: number,
  ) {}

  newLife(
    queue: QueueRecord,
    label: string | null,
    start: number,
    byteLength: number,
    madeAt: string,
  ): Life {
    const [end, bornAt] = [this.endOf(start + byteLength), ++writeClock.now];
    return { queue, label, start, end, byteLength, madeAt, bornAt, freedAt: '', deviceWrites: 0 };
  }

  /** The addresses of a range. Parts of a texture are not told apart. */
  startOf(start: number): number {
    return this.resource.kind === 'buffer' ? start : 0;
  }

  endOf(end: number): number {
    return this.resource.kind === 'buffer' ? end : Infinity;
  }

  mark<Name extends 'quarantined' | 'unwritten' | 'unused' | 'owners'>(
    name: Name,
    start: number,
    end: number,
    value: Name extends 'quarantined' ? true : Life,
  ): void {
    ((this[name] as RangeMap<unknown> | null) ??= new RangeMap()).set(start, end, value);
  }

  unmark(name: 'quarantined' | 'unwritten' | 'unused', start: number, end: number): void {
    const ranges = this[name];
    ranges?.delete(this.startOf(start), this.endOf(end));
    if (ranges?.isEmpty) this[name] = null;
  }

  /** Whether a range was destroyed, or lies inside one block that an arena holds in quarantine. */
  isFreed(start: number, end: number): boolean {
    return this.resource.destroyedAt !== null || end <= (this.quarantined?.at(start)?.end ?? -1);
  }

  unusedWithin(start: number, end: number): Life[] {
    return (
      this.unused?.within(this.startOf(start), this.endOf(end)).map(({ value }) => value) ?? []
    );
  }

  ownerAt(address: number): Life | null {
    return this.owners?.at(this.startOf(address))?.value ?? this.latestOwner;
  }

  /** A sighting about the memory of `life`, or else about the whole resource. */
  sighting(kind: Sighting['kind'], life: Life | null, stacks: Sighting['stacks']): Sighting {
    const { resource } = this;
    const freed = kind === 'use-after-free' && {
      freed: life?.freedAt || (resource.destroyedAt ?? ''),
    };
    return {
      kind,
      resource: resource.kind.replace('-', ' '),
      label: life?.label ?? resource.label,
      count: 1,
      stacks: { ...stacks, ...freed, made: life?.madeAt || resource.madeAt },
    };
  }
}
