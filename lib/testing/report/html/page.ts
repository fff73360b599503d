// The memory report. It has no script and no link, so it works wherever a page can be shown, even
// where scripts are refused. Radio buttons and style rules choose, group and sort its tables.

import type { Leak } from '../../../core/errors.js';
import { chart, type Band } from './chart.js';
import { misuseSection, wasteSections } from './findings.js';
import { Sites, type Moments } from './sites.js';
import { COLORS, STYLE } from './style.js';
import { tables } from './tables.js';
import { asText } from './text.js';
import { merged, type Sighting } from '../../sanitizer/tally.js';
import type { Ledger } from '../../tracker/ledger.js';
import { IDLE, SCRATCH, type MemoryProfile } from '../../tracker/memory-profile.js';
import { formatBytes } from '../summary.js';

const USERS_HEIGHT = 200;
const LIBRARY_HEIGHT = 56;

/**
 * One page of bounded size: memory over time by site, what was live at the peak and the end, and what
 * the lifetime checks saw.
 */
export function toHtml(ledger: Ledger, seen: readonly Sighting[] = []): string {
  const sightings = merged(seen);
  const { profile, liveBytes, peakBytes } = ledger;
  const moments: Moments = { peak: profile.liveAtPeak(), end: liveAtEnd(ledger) };
  const charted = largestSites(profile);
  const sites = new Sites(moments, charted);
  const durationMs = Math.max(profile.users.durationMs, profile.library.durationMs);
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>GPU memory</title>
<style>${STYLE}</style>
<h1>GPU memory</h1>
<p>${formatBytes(liveBytes)} live, after a peak of ${formatBytes(peakBytes)}.</p>
${misuseSection(sightings)}${usersSection(profile, charted, sites, durationMs)}
${librarySection(profile, durationMs)}
${tables(moments, sites)}
${wasteSections(sightings)}${sites.popovers()}
</html>
`;
}

/** Besides what it counted, this has the leaks that add no bytes, such as a clone of older memory. */
function liveAtEnd(ledger: Ledger): Leak[] {
  const others = ledger.unfreed().filter(({ memory }) => !ledger.live.has(memory));
  const once = new Map(
    others.map(({ owner: { stack }, memory }) => [memory, { ...memory, stack }]),
  );
  return [...ledger.live, ...once.values()];
}

/**
 * The sites that get a band of their own. Those that freed the least lie at the bottom, where the
 * others do not toss them up and down, so that a leak shows as a steady slope.
 */
function largestSites({ sites, users }: MemoryProfile): MemoryProfile['sites'] {
  const moments = users.columns.flatMap((column) => (column ? [column.atPeak, column.last] : []));
  const measured = [...sites].map((site) => {
    let [most, freed, before] = [0, 0, 0];
    for (const moment of moments) {
      const bytes = moment[site[1].series] ?? 0;
      most = Math.max(most, bytes);
      freed += Math.max(before - bytes, 0);
      before = bytes;
    }
    return { site, most, freed };
  });
  const largest = measured
    .filter(({ most }) => most > 0)
    .sort((a, b) => b.most - a.most)
    .slice(0, COLORS.length);
  largest.sort((a, b) => a.freed - b.freed || a.site[1].series - b.site[1].series);
  return new Map(largest.map(({ site }) => site));
}

function usersSection(
  { users }: MemoryProfile,
  charted: MemoryProfile['sites'],
  sites: Sites,
  durationMs: number,
): string {
  const bands: Band[] = [...charted].map(([site, { series, first }]) => ({
    series,
    className: sites.classOf(site),
    title: sites.nameOf(site),
    legend: `${sites.button(site)} <i>${asText(first.label, 24)}</i>`,
  }));
  const rest = {
    className: 'rest',
    title: 'other lines',
    legend: '<span class="key rest">other lines</span>',
  };
  return `<section id="yours">
<h2>Your memory, by the line that made it</h2>
${chart(users, [...bands, rest], { durationMs, height: USERS_HEIGHT, marksPeak: true })}
</section>`;
}

function librarySection({ library, libraryPeaks }: MemoryProfile, durationMs: number): string {
  if (library.columns.length === 0) return '';
  const band = (series: number, className: string, title: string): Band => {
    const [now, most] = [library.bytes[series] ?? 0, libraryPeaks[series]!].map(formatBytes);
    const legend = `<span class="key ${className}">${title}: ${now} at the end, ${most} at most</span>`;
    return { series, className, title, legend };
  };
  const bands = [
    band(SCRATCH, 'scratch', 'Scratch'),
    band(IDLE, 'idle', 'Idle in pools and arenas'),
  ];
  return `<section id="kept">
<h2>Kept by gpu-ptr, on top of that</h2>
${chart(library, bands, { durationMs, height: LIBRARY_HEIGHT, marksPeak: false })}
</section>`;
}
