// What was live, as one table for each moment and each way to group it. The style sheet shows the one
// that the radio buttons choose. Each row carries its rank in every column, by which it is sorted.

import type { Leak } from '../../../core/errors.js';
import { siteOf } from '../../tracker/memory-profile.js';
import { counted, formatBytes } from '../summary.js';
import { groupBy, keysOf, totalBytes, type Group } from './groups.js';
import { shortName, type Moments, type Sites } from './sites.js';
import { labelText, list } from './text.js';

export const MOMENTS = ['peak', 'end'] as const;
export const GROUPINGS = ['site', 'label', 'kind'] as const;
export const ORDERS = ['size', 'count', ...GROUPINGS] as const;

const MAX_ROWS = 60;

const KEYS: Record<(typeof GROUPINGS)[number], (allocation: Leak) => string> = {
  site: ({ stack }) => siteOf(stack),
  label: ({ label }) => label,
  kind: ({ kind }) => kind,
};

/** A group, with the sites, labels and kinds that are in it. */
type Row = Group & Record<keyof typeof KEYS, string[]>;

function alphabetical(a: string, b: string): number {
  return a.localeCompare(b, 'en', { numeric: true });
}

const COMPARISONS: Record<(typeof ORDERS)[number], (a: Row, b: Row) => number> = {
  size: (a, b) => b.byteLength - a.byteLength,
  count: (a, b) => b.members.length - a.members.length,
  site: (a, b) => alphabetical(shortName(a.site[0]!), shortName(b.site[0]!)),
  label: (a, b) => alphabetical(a.label[0]!, b.label[0]!),
  kind: (a, b) => alphabetical(a.kind[0]!, b.kind[0]!),
};

export function tables(moments: Moments, sites: Sites): string {
  const whens = MOMENTS.map((moment) => {
    const caption = `the ${moment}: ${counted(moments[moment].length, 'allocation')}`;
    // What is left is of more interest than the peak, unless that is nothing.
    return choice('at', moment, caption, moment === (moments.end.length > 0 ? 'end' : 'peak'));
  });
  const groupings = GROUPINGS.map((by) => choice('by', by, by, by === 'site'));
  const headings = ORDERS.map((by) => `<th>${choice('sort', by, by, by === 'size')}</th>`);
  const bodies = MOMENTS.flatMap((moment) =>
    GROUPINGS.map(
      (by) =>
        `<tbody class="at-${moment} by-${by}">${rows(groupBy(moments[moment], KEYS[by]), sites)}</tbody>`,
    ),
  );
  return `<section id="live">
<div class="choices">
<div role="radiogroup" aria-label="Live at"><h2>Live at</h2>${whens.join('')}</div>
<div role="radiogroup" aria-label="Group by">Group by ${groupings.join('')}</div>
</div>
<table>
<thead><tr>${headings.join('')}</tr></thead>
${bodies.join('\n')}
</table>
</section>`;
}

function choice(name: string, value: string, caption: string, chosen: boolean): string {
  return `<label><input type="radio" name="${name}" id="${name}-${value}"${chosen ? ' checked' : ''}>${caption}</label>`;
}

function rows(groups: readonly Group[], sites: Sites): string {
  if (groups.length === 0) return '<tr><td class="note">Nothing was live.</td></tr>';
  const shown = groups.slice(0, MAX_ROWS).map((group): Row => {
    const [site, label, kind] = GROUPINGS.map((by) => keysOf(group.members, KEYS[by]));
    return { ...group, site: site!, label: label!, kind: kind! };
  });
  const rankings = ORDERS.map((by) => [by, [...shown].sort(COMPARISONS[by])] as const);
  const lines = shown.map((row) => {
    const ranks = rankings.map(([by, ranking]) => `--${by}:${ranking.indexOf(row)}`);
    const cells = [
      ...figures(row.members),
      list(row.site, (site) => sites.button(site)),
      list(row.label, labelText),
      list(row.kind, (kind) => kind),
    ];
    return `<tr style="${ranks.join(';')}">${cells.map((cell) => `<td>${cell}</td>`).join('')}</tr>`;
  });
  const rest = groups.slice(MAX_ROWS);
  if (rest.length === 0) return lines.join('\n');
  const [size, count] = figures(rest.flatMap(({ members }) => members));
  return `${lines.join('\n')}
<tr><td>${size}</td><td>${count}</td><td class="note">in ${counted(rest.length, 'more group')}, none of them larger</td></tr>`;
}

function figures(allocations: readonly Leak[]): [size: string, count: string] {
  return [formatBytes(totalBytes(allocations)), allocations.length.toLocaleString('en-US')];
}
