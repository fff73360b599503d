// A site is a line of the user's source, with its caller. Wherever the page names one, the name is a button that opens
// the site's stacks. They are written once, however many rows name it.

import type { Leak } from '../../../core/errors.js';
import { siteOf, type MemoryProfile } from '../../tracker/memory-profile.js';
import { describeKind } from '../leak-error.js';
import { isUsers, outsideLibrary } from '../../stacks/frames.js';
import { counted, formatBytes } from '../summary.js';
import { groupBy, keysOf, totalBytes, type Group } from './groups.js';
import { asText, labelText, list } from './text.js';

export type Moments = Record<'peak' | 'end', readonly Leak[]>;

/** The room that stacks may take. When there are very many sites, each gets less of it. */
const STACK_CHARACTERS = 400_000;
const MAX_STACKS = 12;
/** Of each run of frames that are the user's, or that are not, this many are shown at either end. */
const FRAMES_AT_EACH_END = 6;

export class Sites {
  readonly #moments: Moments;
  readonly #charted: MemoryProfile['sites'];
  readonly #chartOrder: string[];
  /** The number of each site that has a button. */
  readonly #numbers = new Map<string, number>();

  constructor(moments: Moments, charted: MemoryProfile['sites']) {
    this.#moments = moments;
    this.#charted = charted;
    this.#chartOrder = [...charted.keys()];
  }

  /** The class that gives a site the colour of its band. */
  classOf(site: string): string {
    const band = this.#chartOrder.indexOf(site);
    return band < 0 ? 'rest' : `band${band}`;
  }

  /** A site's file with its folder, as HTML. Its stacks give the whole path. */
  nameOf(site: string): string {
    return asText(shortName(site), 120);
  }

  button(site: string): string {
    if (!this.#numbers.has(site)) this.#numbers.set(site, this.#numbers.size);
    return `<button class="key ${this.classOf(site)}" popovertarget="site${this.#numbers.get(site)}">${this.nameOf(site)}</button>`;
  }

  /** What the buttons open. Call it after the last button has been made. */
  popovers(): string {
    const { peak, end } = this.#moments;
    const [atPeak, atEnd] = [new Set(peak), new Set(end)];
    const groups = groupBy([...new Set([...peak, ...end])], ({ stack }) => siteOf(stack));
    const members = new Map(groups.map(({ key, members }) => [key, members]));
    const room = STACK_CHARACTERS / this.#numbers.size;

    const describe = ({ key: stack, members }: Group): string => {
      const share = (moment: Set<Leak>): string => {
        const live = members.filter((member) => moment.has(member));
        if (live.length === 0) return 'nothing';
        return `${formatBytes(totalBytes(live))} in ${counted(live.length, 'allocation')}`;
      };
      const roomy = framesOf(stack, FRAMES_AT_EACH_END);
      const frames = roomy.join('').length <= room ? roomy : linesThatFit(framesOf(stack, 1), room);
      return `<p>At the peak <b>${share(atPeak)}</b>, at the end <b>${share(atEnd)}</b><br>
${list(
  keysOf(members, ({ label }) => label),
  labelText,
)}: ${list(keysOf(members, describeKind), (kind) => kind)}</p>
<ol>${frames.join('')}</ol>`;
    };
    const popover = ([site, number]: [string, number]): string => {
      // A site in the chart may have had nothing live at either moment.
      const allocations = members.get(site) ?? [this.#charted.get(site)!.first];
      const stacks = groupBy(allocations, ({ stack }) => stack);
      const shown = linesThatFit(stacks.slice(0, MAX_STACKS).map(describe), room);
      const rest = stacks.length - shown.length;
      return `<div popover id="site${number}"><h2>${this.nameOf(site)}</h2>
${shown.join('\n')}${rest > 0 ? `<p><i>And ${counted(rest, 'smaller stack')}.</i></p>` : ''}</div>`;
    };
    return [...this.#numbers].map(popover).join('\n');
  }
}

export function shortName(site: string): string {
  const lines = site.split('\n').map((line) => line.split(/[\\/]/).slice(-2).join('/'));
  return lines.join(' from ');
}

/** The first line, and as many more as fit in `room` characters. */
function linesThatFit(lines: string[], room: number): string[] {
  return lines.filter((line, at) => (room -= line.length) >= 0 || at === 0);
}

/** A stack as list items. An engine's frames are dimmed, and the middle of a long run is left out. */
export function framesOf(stack: string, atEachEnd: number): string[] {
  const runs: string[][] = [];
  for (const frame of outsideLibrary(stack)) {
    const run = runs.at(-1);
    if (run && isUsers(run[0]!) === isUsers(frame)) run.push(frame);
    else runs.push([frame]);
  }
  return runs.flatMap((run) => {
    const item = (frame: string): string =>
      `<li${isUsers(frame) ? ' class="own"' : ''}>${asText(frame.replace(/^\s+at /, ''), 200)}</li>`;
    const hidden = run.length - 2 * atEachEnd;
    if (hidden <= 1) return run.map(item);
    const [first, last] = [run.slice(0, atEachEnd), run.slice(-atEachEnd)];
    return [...first.map(item), `<li><i>${counted(hidden, 'frame')}</i></li>`, ...last.map(item)];
  });
}
