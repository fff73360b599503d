export interface Figure {
  value: number;
  unit: 'GB/s' | 'µs';
}

export const rate = (bytes: number, ms: number): Figure => ({
  value: bytes / ms / 1e6,
  unit: 'GB/s',
});
export const each = (count: number, ms: number): Figure => ({
  value: (ms * 1e3) / count,
  unit: 'µs',
});

const rounded = (value: number) => Number(value.toPrecision(3)).toLocaleString('en-US');
const shown = ({ value, unit }: Figure) => `${rounded(value)} ${unit}`;

export const judging = { targets: true };

export function line(...cells: string[]) {
  console.log(`| ${cells.join(' | ')} |`);
}

export function heading(title: string) {
  console.log(`\n### ${title}\n`);
  line('Work', 'gpu-ptr', 'Baseline', 'Its figure', 'Speed-up', 'Target');
  line(...Array(6).fill('---'));
}

/** One row. The speed-up is above 1 where gpu-ptr is the faster, and `target` is its least. */
export function row(work: string, ours: Figure, baseline: string, theirs: Figure, target?: number) {
  const ratio = ours.unit === 'GB/s' ? ours.value / theirs.value : theirs.value / ours.value;
  const verdict =
    target && judging.targets ? `${rounded(target)}x${ratio < target ? ', MISSED' : ''}` : '';
  line(work, shown(ours), baseline, shown(theirs), `${rounded(ratio)}x`, verdict);
}

export function sizeName(bytes: number) {
  const power = Math.floor(Math.log2(bytes) / 10);
  return `${bytes / 1024 ** power} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`;
}
