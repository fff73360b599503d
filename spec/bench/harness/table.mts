// Prints the results as Markdown.
import { rounded, sizeName } from './units.mjs';
import type { Amount, Comparison, Footprint, Runtime } from './rows.mjs';

const COLUMNS = ['Work', 'gpu-ptr', 'Baseline', 'Its figure', 'Speed-up', 'Target'];

function line(...cells: string[]) {
  console.log(`| ${COLUMNS.map((_, index) => cells[index] ?? '').join(' | ')} |`);
}

function figure({ bytes, operations }: Amount, ms: number): string {
  return bytes ? `${rounded(bytes / ms / 1e6)} GB/s` : `${rounded((ms * 1e3) / operations)} µs`;
}

const speed = ({ bytes, operations }: Amount, ms: number) => (bytes ?? operations) / ms;

const verdict = (target: string, met: boolean) => (met ? target : `${target}, MISSED`);

export class Table {
  /** Whether a row has failed. A missed target is not a failure. */
  failed = false;

  constructor(
    private readonly runtime: Runtime,
    /** A software adapter says nothing about speed, so its rows are not judged. */
    private readonly software: boolean,
  ) {}

  heading(title: string) {
    console.log(`\n### ${title}\n`);
    line(...COLUMNS);
    line(...COLUMNS.map(() => '---'));
  }

  /** The speed-up is above 1 where gpu-ptr is the faster. */
  comparison(
    { work, ours, baseline, theirs, target }: Comparison<Amount>,
    ourMs: number,
    theirMs: number,
  ) {
    const ratio = speed(ours, ourMs) / speed(theirs, theirMs);
    const least = typeof target === 'object' ? target[this.runtime] : target;
    const judged = least && !this.software ? verdict(`${rounded(least)}x`, ratio >= least) : '';
    line(
      work,
      figure(ours, ourMs),
      baseline,
      figure(theirs, theirMs),
      `${rounded(ratio)}x`,
      judged,
    );
  }

  footprint({ work, bytes, maxBytes }: Footprint) {
    const judged = this.software ? '' : verdict(sizeName(maxBytes), bytes <= maxBytes);
    line(work, sizeName(bytes), '', '', '', judged);
  }

  /** Puts the error's first line in the table, and the whole error on stderr. */
  failure(work: string, error: any) {
    this.failed = true;
    const message = String(error?.message ?? error);
    line(work, `FAILED: ${message.split('\n')[0].replaceAll('|', '\\|')}`);
    console.error(error?.stack ?? message);
  }
}
