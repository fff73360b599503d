// Findings as text. Each reads as one of AddressSanitizer's does: what happened to which resource, the
// place of each event in its story, and the usual remedy.

import { GpuPtrError, named, type Finding } from '../../core/errors.js';
import { CANVAS_TEXTURE } from '../sanitizer/refusals.js';
import { findingOf, stacksOf, storyOf, type Sighting } from '../sanitizer/tally.js';
import { engineFrameOf, placeOf, usersFrames, USERS_FRAMES_SHOWN } from '../stacks/frames.js';
import { ADVICE } from './advice.js';
import { counted, labelList } from './summary.js';

const MAX_STORIES = 10;
const MISUSE: readonly Sighting['kind'][] = ['use-after-free', 'overwritten', 'uninitialized'];

/** The events in the order in which a report tells them. */
const EVENTS = ['written', 'used', 'overwritten', 'freed', 'submitted', 'made'];

const WHAT_HAPPENED: Record<Sighting['kind'], string> = {
  'use-after-free': 'was used after it was freed',
  overwritten: 'was written again before the command that uses it was submitted',
  uninitialized: 'was read before anything had written it',
  churn: 'is made again and again',
  unused: 'was never used',
  unseen: 'was written twice before a submit',
};

export const REMEDIES: Record<Finding['kind'], string> = {
  'use-after-free':
    'Free memory only after the submit of its last use, and make again each group, view and bundle that has it.',
  overwritten:
    'The queue runs every write before any unsubmitted command, so the command gets the last bytes. ' +
    'Give each command a range of its own, or submit between the writes.',
  uninitialized: 'Write all of it first, read only what was written, or let it be zeroed.',
  churn: 'Make each once and keep it, or take it from a pool or a cache.',
};

const ABOUT_CANVAS =
  "A canvas's texture lasts for one frame. Call getCurrentTexture(), and make its view, in each.\n";

/** The sightings that tell one story, whatever their labels. */
export interface Story {
  readonly first: Sighting;
  readonly count: number;
  readonly byteLength: number;
  readonly labels: readonly string[];
  readonly events: readonly [event: string, stack: string][];
}

/** The most frequent first. */
export function storiesOf(sightings: readonly Sighting[]): Story[] {
  const groups = new Map<string, Sighting[]>();
  for (const sighting of sightings) {
    const key = storyOf(sighting);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(sighting);
  }
  const stories = [...groups.values()].map((members) => ({
    first: members[0]!,
    count: members.reduce((sum, { count }) => sum + count, 0),
    byteLength: members.reduce((sum, { byteLength = 0 }) => sum + byteLength, 0),
    labels: [...new Set(members.map(({ label }) => label))],
    events: stacksOf(members[0]!).sort(([a], [b]) => EVENTS.indexOf(a) - EVENTS.indexOf(b)),
  }));
  return stories.sort((a, b) => b.count - a.count);
}

export function isMisuse({ kind }: Sighting): boolean {
  return MISUSE.includes(kind);
}

export function whatHappened({ kind }: Sighting): string {
  return WHAT_HAPPENED[kind];
}

export function misuseError(
  sightings: readonly Sighting[],
  options: ErrorOptions = {},
): GpuPtrError | undefined {
  const misuse = sightings.filter(isMisuse);
  if (misuse.length === 0) return undefined;
  const heading = `GPU memory was misused in ${counted(storiesOf(misuse).length, 'place')}.`;
  return findingError('misuse', heading, misuse, options);
}

export function churnError(
  churn: readonly Sighting[],
  { runs }: { readonly runs: number },
): GpuPtrError {
  const count = churn.reduce((sum, each) => sum + each.count, 0);
  const heading = `A steady step keeps making GPU objects: ${counted(count, 'object')} in ${counted(2 * runs, 'run')}.`;
  return findingError('churn', heading, churn, {});
}

/** The error of a check that saw a write, and could not see whether a command was to get the one before. */
export function unseenError(sightings: readonly Sighting[]): GpuPtrError | undefined {
  const [story] = storiesOf(sightings.filter(({ kind }) => kind === 'unseen'));
  if (!story) return undefined;
  const paragraphs = [
    'The check could not see what a command uses: its bind group, layout, bundle or encoder is older ' +
      'than the check. So it cannot tell whether this is misuse.',
    describe(story),
    ADVICE.ignoreUnseen,
  ];
  return new GpuPtrError('usage', paragraphs.join('\n\n'));
}

/** The error of a check that could not hear why WebGPU refused the submit with this stack. */
export function swallowedError(stack: string): GpuPtrError {
  const lines = [
    'WebGPU refused a submit, and an error scope that outlasts the check has the reason. So the check ' +
      'cannot tell whether it was a use after free.',
    ...describeEvent('submitted', stack),
    'Push and pop error scopes inside the check.',
  ];
  return new GpuPtrError('usage', lines.join('\n'));
}

function findingError(
  code: 'misuse' | 'churn',
  heading: string,
  sightings: readonly Sighting[],
  options: ErrorOptions,
): GpuPtrError {
  const stories = storiesOf(sightings);
  const kinds = new Set(sightings.map(({ kind }) => kind as Finding['kind']));
  const paragraphs = [
    heading,
    ...stories.slice(0, MAX_STORIES).map(describe),
    stories.length > MAX_STORIES &&
      `  ...and ${counted(stories.length - MAX_STORIES, 'more place')}.`,
    [...kinds].map((kind) => `${REMEDIES[kind]}\n`).join('') +
      (sightings.some(({ resource }) => resource === CANVAS_TEXTURE) ? ABOUT_CANVAS : '') +
      ADVICE.ignoreFinding,
  ];
  const message = paragraphs.filter(Boolean).join('\n\n');
  const error = new GpuPtrError(code, message, { ...options, findings: sightings.map(findingOf) });
  // Runners quote the source at the top of an error's stack.
  const { overwritten, used, submitted, made } = stories[0]!.first.stacks;
  const frames = usersFrames(overwritten || used || submitted || made || '');
  error.stack = [`${error.name}: ${message}`, ...frames.slice(0, 1)].join('\n');
  return error;
}

/** No line starts with "at", which a runner would take for the end of the message. */
function describe({ first, count, labels, events }: Story): string {
  const { kind, resource, cause } = first;
  const subject = `the ${resource} ${labelList(labels)} ${whatHappened(first)}`;
  return [
    `  ${kind === 'unseen' ? '' : `${kind}, `}${counted(count, 'time')}: ${subject}`,
    ...events.flatMap(([event, stack]) => describeEvent(event, stack)),
    ...(cause ? [`    WebGPU said ${named(cause.split('\n')[0]!)}`] : []),
  ].join('\n');
}

export function describeEvent(event: string, stack: string): string[] {
  const [place, ...callers] = usersFrames(stack).slice(0, USERS_FRAMES_SHOWN).map(placeOf);
  const engineFrame = engineFrameOf(stack);
  if (!place) return [];
  return [
    `    ${event} at ${place}`,
    ...callers.map((caller) => `      called from ${caller}`),
    ...(engineFrame ? [`      through ${engineFrame}`] : []),
  ];
}
