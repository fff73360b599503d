// The report's sections on what the lifetime checks saw: misuse, churn, and memory that was never used.

import type { Finding } from '../../../core/errors.js';
import type { Sighting } from '../../sanitizer/tally.js';
import { siteOf } from '../../tracker/memory-profile.js';
import { isMisuse, REMEDIES, storiesOf, whatHappened, type Story } from '../finding-error.js';
import { counted, formatBytes } from '../summary.js';
import { framesOf, shortName } from './sites.js';
import { asText, labelText, list } from './text.js';

const MAX_STORIES = 30;
const FRAMES_AT_EACH_END = 3;

export function misuseSection(sightings: readonly Sighting[]): string {
  return section('misuse', 'Misuse', storiesOf(sightings.filter(isMisuse)));
}

export function wasteSections(sightings: readonly Sighting[]): string {
  const ofKind = (wanted: Sighting['kind']): Story[] =>
    storiesOf(sightings.filter(({ kind }) => kind === wanted));
  const unused = ofKind('unused').sort((a, b) => b.byteLength - a.byteLength);
  return (
    section('churn', 'Churn', ofKind('churn')) + section('unused', 'Made and never used', unused)
  );
}

function section(id: string, title: string, stories: readonly Story[]): string {
  if (stories.length === 0) return '';
  const rest = stories.length - MAX_STORIES;
  return `<section id="${id}">
<h2>${title}, by line</h2>
${stories.slice(0, MAX_STORIES).map(details).join('\n')}
${rest > 0 ? `<p><i>And ${counted(rest, 'more line')}.</i></p>` : ''}</section>
`;
}

function details({ first, count, byteLength, labels, events }: Story): string {
  const { kind, resource, stacks, cause } = first;
  const site = siteOf(stacks.overwritten || stacks.used || stacks.submitted || stacks.made || '');
  const figure =
    kind === 'unused'
      ? `${formatBytes(byteLength)} in ${counted(count, 'allocation')}`
      : `${kind}, ${counted(count, 'time')}`;
  const stack = ([event, frames]: readonly [string, string]): string =>
    `<p>${event} at</p><ol>${framesOf(frames, FRAMES_AT_EACH_END).join('')}</ol>`;
  const notes = [cause && `WebGPU said: ${asText(cause, 400)}`, REMEDIES[kind as Finding['kind']]];
  return `<details><summary><b>${figure}</b>: the ${asText(resource, 20)} ${list(labels, labelText)} ${whatHappened(first)}, at ${asText(shortName(site), 120)}</summary>
${events.map(stack).join('\n')}
${notes.map((note) => (note ? `<p>${note}</p>` : '')).join('')}</details>`;
}
