// Prints the results as Markdown.
import { rounded, sizeName } from './units.mjs';
import type { Timing } from './race.mjs';
import type { Amount, Comparison, Footprint } from './rows.mjs';

const COLUMNS = ['Work', 'gpu-ptr', 'Baseline', 'Its figure', 'Speed-up'];

function line(...cells: string[]) {
  console.log(`| ${COLUMNS.map((_, index) => cells[index] ?? '').join(' | ')} |`);
}

function figure({ bytes, operations }: Amount, { ms, scriptMs }: Timing): string {
  if (bytes) return `${rounded(bytes / ms / 1e6)} GB/s`;
  const each = (time: number) => rounded((time * 1e3) / operations);
  return `${each(ms)} µs${scriptMs === undefined ? '' : ` (${each(scriptMs)})`}`;
}

const speed = ({ bytes, operations }: Amount, ms: number) => (bytes ?? operations) / ms;

export class Table {
  /** Whether a row has failed. */
  failed = false;

  heading(title: string) {
    console.log(`\n### ${title}\n`);
    line(...COLUMNS);
    line(...COLUMNS.map(() => '---'));
  }

  /** The speed-up is above 1 where gpu-ptr is the faster. */
  comparison({ work, ours, baseline, theirs }: Comparison<Amount>, our: Timing, their: Timing) {
    const ratio = speed(ours, our.ms) / speed(theirs, their.ms);
    line(work, figure(ours, our), baseline, figure(theirs, their), `${rounded(ratio)}x`);
  }

  footprint({ work, bytes }: Footprint) {
    line(work, sizeName(bytes));
  }

  /** Puts the error's first line in the table, and the whole error on stderr. */
  failure(work: string, error: any) {
    this.failed = true;
    const message = String(error?.message ?? error);
    line(work, `FAILED: ${message.split('\n')[0].replaceAll('|', '\\|')}`);
    console.error(error?.stack ?? message);
  }
}
