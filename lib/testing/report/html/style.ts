// The report's style sheet, which also does all that a script would.

import { GROUPINGS, MOMENTS, ORDERS } from './tables.js';

/** One for each site that has a band of its own. */
export const COLORS = [
  '#4c84d6',
  '#f0913a',
  '#4fae6b',
  '#d9565c',
  '#9a72cf',
  '#3fb8c4',
  '#e3c142',
  '#dd7fb4',
];

const LOOK = `
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif; }
body { max-width: 68rem; margin: 1.5rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.1rem; margin: 0; }
section { margin-top: 1.4rem; }
p { margin: 0.4rem 0; }
i { opacity: 0.65; }
svg { display: block; width: 100%; font-size: 10px; fill: currentColor; }
path { fill: var(--color); }
line { stroke: #8886; }
circle { fill: CanvasText; stroke: Canvas; }
.rest { --color: #9aa0a8; }
.scratch { --color: #66707f; }
.idle { --color: #b9c2cf; }
.legend { display: flex; flex-wrap: wrap; gap: 0.1rem 1.2rem; margin: 0.2rem 0 0 9.3%; padding: 0; list-style: none; }
.key::before { content: ''; display: inline-block; width: 0.7em; height: 0.7em; margin-right: 0.4em; border-radius: 2px; background: var(--color); }
button { padding: 0; border: 0; background: none; color: inherit; font: inherit; text-align: left; text-decoration: underline dotted; cursor: pointer; }
.choices { display: flex; flex-wrap: wrap; gap: 0.5rem; justify-content: space-between; margin-bottom: 0.4rem; }
.choices > div { display: flex; gap: 0.4rem; align-items: center; }
.choices label { padding: 0.1rem 0.7rem; border: 1px solid #8886; border-radius: 1rem; }
.choices label:has(:checked) { background: CanvasText; color: Canvas; }
label { position: relative; cursor: pointer; }
label:has(:focus-visible) { outline: 2px solid Highlight; }
input { position: absolute; opacity: 0; pointer-events: none; }
table, thead { display: block; }
tbody { display: none; flex-direction: column; reading-flow: flex-visual; }
tr { display: grid; grid-template-columns: 6.5rem 5.5rem 3fr 4fr 7rem; border-bottom: 1px solid #8884; }
th, td { min-width: 0; padding: 0.25rem 0.6rem; text-align: left; overflow-wrap: anywhere; }
th { text-transform: capitalize; }
th label:has(:checked)::after { content: ' ▾'; }
tr > :nth-child(-n + 2):not(.note) { text-align: right; font-variant-numeric: tabular-nums; }
.note { grid-column: span 3; font-style: italic; }
[popover] { width: min(60rem, 90vw); max-height: 80vh; padding: 1rem 1.4rem; border: 1px solid #888; border-radius: 0.5rem; overflow-wrap: anywhere; }
[popover]::backdrop { background: #0005; }
ol { margin: 0 0 1rem; padding: 0.5rem 0.8rem; background: #8882; font: 12px/1.6 ui-monospace, monospace; list-style: none; }
details { padding: 0.25rem 0; border-bottom: 1px solid #8884; overflow-wrap: anywhere; }
summary { cursor: pointer; }
#misuse b { color: #d9565c; }
ol > :not(.own) { opacity: 0.6; }`;

const BEHAVIOUR = [
  ...MOMENTS.flatMap((at) =>
    GROUPINGS.map(
      (by) =>
        `body:has(#at-${at}:checked):has(#by-${by}:checked) .at-${at}.by-${by} { display: flex; }`,
    ),
  ),
  // The row that sums up the rest has no rank, and stays last.
  ...ORDERS.map((by) => `body:has(#sort-${by}:checked) tbody tr { order: var(--${by}, 9999); }`),
  // Pointing at a site, wherever it is named, dims the other bands.
  ...COLORS.flatMap((color, at) => [
    `.band${at} { --color: ${color}; }`,
    `body:has(.band${at}:hover) #yours path:not(.band${at}) { opacity: 0.25; }`,
  ]),
];

export const STYLE = [LOOK, ...BEHAVIOUR].join('\n');
