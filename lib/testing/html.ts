import type { Ledger } from './ledger.js';
import { counted, formatBytes, summarize, type Group } from './summary.js';
import { COLUMNS } from './usage-history.js';

const MAX_ROWS = 200;
const PLOT_HEIGHT = 200;

const STYLE = `
  :root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
  body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
  h1 { font-size: 1.4rem; margin: 0; }
  h2 { font-size: 1.1rem; margin: 1.5rem 0 0.5rem; }
  svg { width: 100%; font-size: 12px; fill: currentColor; }
  path { fill: #3b82f655; stroke: #3b82f6; }
  line { stroke: #8886; }
  circle { fill: #e11d48; }
  table { width: 100%; border-collapse: collapse; }
  th, td { padding: 0.3rem 0.6rem; border-bottom: 1px solid #8884; text-align: left; }
  td { overflow-wrap: anywhere; vertical-align: top; }
  tr > :nth-child(-n + 2) { text-align: right; white-space: nowrap; }`;

/** One page with no script and no link: live bytes over time, and what is still live. */
export function toHtml(ledger: Ledger): string {
  const { count, groups } = summarize(ledger.unfreed());
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>GPU memory</title>
<style>${STYLE}</style>
<h1>GPU memory</h1>
<p>${formatBytes(ledger.liveBytes)} live, after a peak of ${formatBytes(ledger.peakBytes)}.</p>
${chart(ledger)}
<h2>Still live: ${counted(count, 'allocation')}</h2>
${count > 0 ? table(groups) : '<p>Nothing was left.</p>'}
</html>
`;
}

function chart({ history, peakBytes }: Ledger): string {
  const width = COLUMNS / Math.max(history.columns.length, 1);
  const x = (column: number): number => Math.round(column * width * 10) / 10;
  const y = (bytes: number): number => Math.round(PLOT_HEIGHT * (1 - bytes / (peakBytes || 1)));
  let outline = `M0 ${PLOT_HEIGHT}`;
  history.columns.forEach((column, at) => {
    if (column) outline += `H${x(at)}V${y(column.peak)}H${x(at + 1)}V${y(column.last)}`;
  });
  const peakX = x(history.columns.findIndex((column) => column?.peak === peakBytes) + 0.5);
  const peak = `<circle cx="${peakX}" r="4"/>
<text x="${Math.min(Math.max(peakX, 50), COLUMNS - 50)}" y="-10" text-anchor="middle">peak ${formatBytes(peakBytes)}</text>`;
  const levels = [0, 0.5, 1].map((share) => {
    const level = PLOT_HEIGHT * (1 - share);
    return `<line x2="${COLUMNS}" y1="${level}" y2="${level}"/>
<text x="-8" y="${level + 4}" text-anchor="end">${formatBytes(Math.round(share * peakBytes))}</text>`;
  });
  const ms = history.columns.length * history.columnMs;
  const duration = ms < 1000 ? `${ms.toPrecision(3)} ms` : `${(ms / 1000).toFixed(1)} s`;
  return `<svg viewBox="-75 -30 ${COLUMNS + 85} ${PLOT_HEIGHT + 55}" role="img" aria-label="Live bytes over time">
${levels.join('\n')}
<path d="${outline}H${COLUMNS}V${PLOT_HEIGHT}Z"/>
${peakBytes > 0 ? peak : ''}
<text y="${PLOT_HEIGHT + 18}">0</text>
<text x="${COLUMNS}" y="${PLOT_HEIGHT + 18}" text-anchor="end">${duration}</text>
</svg>`;
}

function table(groups: readonly Group[]): string {
  const rows = groups.slice(0, MAX_ROWS).map(({ byteLength, count, labels, place }) => {
    const cells = [formatBytes(byteLength), count.toLocaleString('en-US'), labels, place];
    return `<tr>${cells.map((cell) => `<td>${escaped(cell)}</td>`).join('')}</tr>`;
  });
  const hidden = groups.length - rows.length;
  return `<table>
<tr><th>Size</th><th>Count</th><th>Labels</th><th>Made at</th></tr>
${rows.join('\n')}
</table>
${hidden > 0 ? `<p>And ${counted(hidden, 'more line')}, none of them larger.</p>` : ''}`;
}

function escaped(text: string): string {
  return text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}
