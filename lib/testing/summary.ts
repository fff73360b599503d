import { named, type Leak } from '../core/errors.js';
import { bytesOf, type HolderKind, type Holding } from './ledger.js';
import { engineFrameOf, placeOf, usersFrames } from './stacks.js';

const MAX_LABELS = 3;
const MAX_LABEL_LENGTH = 60;

/** The leaks of one kind and usage that one line of the user's source made in the same way. */
export interface Group extends Pick<Leak, 'kind' | 'usage'> {
  readonly place: string;
  /** The user's frames of the first of them. */
  readonly frames: readonly string[];
  /** The frame of another library that made the call for that line, or the empty string. */
  readonly engineFrame: string;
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

export function summarize(holdings: readonly Holding[]): Summary {
  const lines = new Map<string, Holding[]>();
  for (const holding of holdings) {
    const [{ stack }, { kind, usage }] = holding;
    const line = placeOf(usersFrames(stack)[0] ?? '').replace(/:\d+$/, '');
    const key = [line, engineFrameOf(stack), kind, usage].join('\n');
    if (!lines.has(key)) lines.set(key, []);
    lines.get(key)!.push(holding);
  }
  return {
    count: holdings.length,
    byteLength: bytesOf(holdings),
    kinds: new Set(holdings.map(([{ kind }]) => kind)),
    groups: [...lines.values()].map(groupOf).sort((a, b) => b.byteLength - a.byteLength),
  };
}

function groupOf(holdings: Holding[]): Group {
  const [{ stack }, { kind, usage }] = holdings[0]!;
  const frames = usersFrames(stack);
  return {
    kind,
    usage,
    place: placeOf(frames[0] ?? 'an unknown place'),
    frames,
    engineFrame: engineFrameOf(stack),
    count: holdings.length,
    byteLength: bytesOf(holdings),
    labels: listLabels(holdings),
  };
}

function listLabels(holdings: Holding[]): string {
  const labels = [...new Set(holdings.map(([, { label }]) => label))];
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
