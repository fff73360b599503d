import { named, type Leak } from '../../core/errors.js';
import { bytesOf, type OwnerKind, type LiveAllocation } from '../tracker/ledger.js';
import { engineFrameOf, linesOf, placeOf, usersFrames } from '../stacks/frames.js';

const MAX_LISTED = 3;
const MAX_LABEL_LENGTH = 60;

/** The leaks of one kind and usage that one line of the user's source made for the same callers. */
export interface Group extends Pick<Leak, 'kind' | 'usage'> {
  readonly place: string;
  /** The user's frames of the first of them. */
  readonly frames: readonly string[];
  /** The frame of another library that made the call for that line, or the empty string. */
  readonly engineFrame: string;
  readonly count: number;
  readonly byteLength: number;
  readonly labels: string;
  /** The sizes and formats of its textures, or the empty string. */
  readonly shape: string;
}

export interface Summary {
  readonly count: number;
  /** Memory that several owners share counts once. */
  readonly byteLength: number;
  readonly kinds: ReadonlySet<OwnerKind>;
  /** The largest first. */
  readonly groups: readonly Group[];
}

export function summarize(allocations: readonly LiveAllocation[]): Summary {
  const lines = new Map<string, LiveAllocation[]>();
  for (const allocation of allocations) {
    const { stack } = allocation.owner;
    const { kind, usage } = allocation.memory;
    const key = [...linesOf(stack), engineFrameOf(stack), kind, usage].join('\n');
    if (!lines.has(key)) lines.set(key, []);
    lines.get(key)!.push(allocation);
  }
  return {
    count: allocations.length,
    byteLength: bytesOf(allocations),
    kinds: new Set(allocations.map(({ owner }) => owner.kind)),
    groups: [...lines.values()].map(groupOf).sort((a, b) => b.byteLength - a.byteLength),
  };
}

function groupOf(allocations: LiveAllocation[]): Group {
  const { stack } = allocations[0]!.owner;
  const { kind, usage } = allocations[0]!.memory;
  const frames = usersFrames(stack);
  return {
    kind,
    usage,
    place: placeOf(frames[0] ?? 'an unknown place'),
    frames,
    engineFrame: engineFrameOf(stack),
    count: allocations.length,
    byteLength: bytesOf(allocations),
    labels: labelList(allocations.map(({ memory }) => memory.label)),
    shape: listOf(
      allocations.map(({ memory }) => memory.shape),
      String,
    ),
  };
}

export function labelList(labels: readonly string[]): string {
  return listOf(labels, (label) =>
    named(label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH)}…` : label),
  );
}

/** The first few different values, and how many more there are. */
function listOf(values: readonly string[], show: (value: string) => string): string {
  const different = [...new Set(values)];
  const rest = different.length - MAX_LISTED;
  return (
    different.slice(0, MAX_LISTED).map(show).join(', ') + (rest > 0 ? ` and ${rest} more` : '')
  );
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return counted(bytes, 'byte');
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 3);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['KiB', 'MiB', 'GiB'][power - 1]!}`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
