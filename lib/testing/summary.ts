import { named } from '../core/errors.js';
import type { HolderKind, Ledger, Memory } from './ledger.js';
import { placeOf, usersFrames } from './stacks.js';

const MAX_LABELS = 3;
const MAX_LABEL_LENGTH = 60;

/** What was made at one line of the user's source and never freed. */
export interface Group {
  readonly place: string;
  /** The user's frames of the first of them. */
  readonly frames: readonly string[];
  readonly count: number;
  readonly byteLength: number;
  readonly labels: string;
}

export interface Summary {
  readonly count: number;
  /** Memory that several owners share counts once. */
  readonly byteLength: number;
  readonly kinds: ReadonlySet<HolderKind>;
  /** The largest first. */
  readonly groups: readonly Group[];
}

export function summarize(ledger: Ledger): Summary {
  const unfreed = ledger.unfreed();
  const lines = new Map<string, { frames: string[]; memories: Memory[] }>();
  for (const [{ stack }, memory] of unfreed) {
    const frames = usersFrames(stack);
    const line = placeOf(frames[0] ?? '').replace(/:\d+$/, '');
    if (!lines.has(line)) lines.set(line, { frames, memories: [] });
    lines.get(line)!.memories.push(memory);
  }
  const groups = [...lines.values()].map(({ frames, memories }) => ({
    place: placeOf(frames[0] ?? 'an unknown place'),
    frames,
    count: memories.length,
    byteLength: total(memories),
    labels: listLabels(memories),
  }));
  return {
    count: unfreed.length,
    byteLength: total(unfreed.map(([, memory]) => memory)),
    kinds: new Set(unfreed.map(([{ kind }]) => kind)),
    groups: groups.sort((a, b) => b.byteLength - a.byteLength),
  };
}

function total(memories: Memory[]): number {
  return [...new Set(memories)].reduce((sum, { byteLength }) => sum + byteLength, 0);
}

function listLabels(memories: Memory[]): string {
  const labels = [...new Set(memories.map(({ label }) => label))];
  const shown = labels
    .slice(0, MAX_LABELS)
    .map((label) =>
      label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH)}…` : label,
    );
  const rest = labels.length - shown.length;
  return shown.map(named).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return counted(bytes, 'byte');
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 3);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['KiB', 'MiB', 'GiB'][power - 1]!}`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
