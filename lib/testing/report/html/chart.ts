// Draws a history as stacked bands, with a legend.

import { formatBytes } from '../summary.js';
import { COLUMNS, type UsageHistory } from '../../tracker/usage-history.js';

export interface Band {
  /** Left out for the top band, if that is to hold every series that has no band of its own. */
  readonly series?: number;
  readonly className: string;
  /** These two are HTML. */
  readonly title: string;
  readonly legend: string;
}

export interface Frame {
  /** The time that the width stands for. Charts that share it line up. */
  readonly durationMs: number;
  readonly height: number;
  readonly marksPeak: boolean;
}

const WIDTH = COLUMNS;
/** The least room beside the middle of the peak's caption. */
const CAPTION_MARGIN = 50;

export function chart(history: UsageHistory, bands: readonly Band[], frame: Frame): string {
  const { columns, columnMs } = history;
  const { durationMs, height, marksPeak } = frame;
  const peak = Math.max(0, ...columns.flatMap((column) => column?.peak ?? []));
  const x = (column: number): number => tenths((column * columnMs * WIDTH) / (durationMs || 1));
  const y = (bytes: number): number => Math.round(height * (1 - bytes / (peak || 1)));

  // The levels hold from each step's x to the next one's.
  const steps = columns
    .flatMap((column, at): [number, readonly number[]][] =>
      column
        ? [
            [x(at), column.atPeak],
            [x(at + 1), column.last],
          ]
        : [],
    )
    .filter(([left], at, all) => left !== all[at + 1]?.[0]);
  let below = steps.map(() => 0);
  const paths: string[] = [];
  const legends: string[] = [];
  for (const { series, className, title, legend } of bands) {
    const tops = steps.map(([, bytes], at) =>
      series === undefined ? sum(bytes) : below[at]! + (bytes[series] ?? 0),
    );
    if (series === undefined && tops.every((top, at) => top === below[at])) continue;
    const outline = area(
      steps.map(([left]) => left),
      below.map(y),
      tops.map(y),
      height,
    );
    paths.push(`<path class="${className}" d="${outline}"><title>${title}</title></path>`);
    legends.push(`<li>${legend}</li>`);
    below = tops;
  }

  const peakX = x(columns.findIndex((column) => column?.peak === peak) + 0.5);
  const top = marksPeak ? 26 : 10;
  return `<svg viewBox="-75 ${-top} ${WIDTH + 85} ${height + top + 22}" role="img" aria-label="Bytes over time">
${axes(peak, frame)}
${paths.join('\n')}
${marksPeak && peak > 0 ? peakMark(peakX, peak) : ''}
</svg>
<ul class="legend">${legends.join('')}</ul>`;
}

/** The outline between two stepped lines: rightwards along the upper, and back along the lower. */
function area(lefts: number[], lower: number[], upper: number[], floor: number): string {
  let [there, back] = ['', ''];
  lefts.forEach((left, at) => {
    const [upperBefore, lowerBefore] = [upper[at - 1] ?? floor, lower[at - 1] ?? floor];
    if (upper[at] !== upperBefore) there += `H${left}V${upper[at]}`;
    if (lower[at] !== lowerBefore) back = `H${left}V${lowerBefore}${back}`;
  });
  return `M0 ${floor}${there}H${WIDTH}V${lower.at(-1) ?? floor}${back}Z`;
}

function axes(peak: number, { durationMs, height, marksPeak }: Frame): string {
  const levels = (peak === 0 ? [0] : marksPeak ? [0, 0.5, 1] : [0, 1]).map((share) => {
    const level = height * (1 - share);
    return `<line x2="${WIDTH}" y1="${level}" y2="${level}"/>
<text x="-8" y="${level + 4}" text-anchor="end">${formatBytes(Math.round(share * peak))}</text>`;
  });
  const times = ['start', 'middle', 'end'].map(
    (anchor, at) =>
      `<text x="${(at * WIDTH) / 2}" y="${height + 16}" text-anchor="${anchor}">${formatTime((at * durationMs) / 2)}</text>`,
  );
  return [...levels, ...times].join('\n');
}

function peakMark(x: number, bytes: number): string {
  const captionX = Math.min(Math.max(x, CAPTION_MARGIN), WIDTH - CAPTION_MARGIN);
  return `<circle cx="${x}" r="4"/>
<text x="${captionX}" y="-10" text-anchor="middle">peak ${formatBytes(bytes)}</text>`;
}

function formatTime(ms: number): string {
  return ms < 1000 ? `${Number(ms.toPrecision(3))} ms` : `${(ms / 1000).toFixed(1)} s`;
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}

function tenths(value: number): number {
  return Math.round(value * 10) / 10;
}
