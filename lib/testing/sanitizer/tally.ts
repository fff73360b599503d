// Counts what the lifetime checks see, in memory that does not grow with the length of a run.

import type { Finding } from '../../core/errors.js';
import { linesOf, usersFrames } from '../stacks/frames.js';
import { isIgnored, type Ignore } from '../tracker/options.js';

/**
 * A finding, or one of two things that are none: memory that was `unused`, and a write whose effect was
 * `unseen`. Its stacks have every frame that was captured.
 */
export interface Sighting extends Omit<Finding, 'kind'> {
  readonly kind: Finding['kind'] | 'unused' | 'unseen';
  /** For memory that was never used, its bytes in all. */
  readonly byteLength?: number;
}

/** Past this many, sightings that differ only in their labels are counted under the first label. */
const MAX_LABELLED = 4096;

export class Tally {
  #sightings = new Map<string, Sighting>();
  /** The key of the first sighting of each story. */
  #stories = new Map<string, string>();

  add(sighting: Sighting): void {
    const { kind, resource, label, stacks } = sighting;
    const story = [kind, resource, ...Object.entries(stacks).flat()].join('\0');
    let key = `${story}\0${label}`;
    if (!this.#stories.has(story)) this.#stories.set(story, key);
    else if (this.#sightings.size >= MAX_LABELLED && !this.#sightings.has(key))
      key = this.#stories.get(story)!;
    const known = this.#sightings.get(key);
    this.#sightings.set(key, known ? sum(known, sighting) : sighting);
  }

  list(): Sighting[] {
    return [...this.#sightings.values()];
  }

  /** Gives what it has counted, and starts again. */
  drain(): Sighting[] {
    const all = this.list();
    this.#sightings = new Map();
    this.#stories = new Map();
    return all;
  }
}

function sum(first: Sighting, second: Sighting): Sighting {
  const byteLength = (first.byteLength ?? 0) + (second.byteLength ?? 0);
  return { ...first, count: first.count + second.count, ...(byteLength > 0 && { byteLength }) };
}

export function stacksOf({ stacks }: Sighting): [event: string, stack: string][] {
  return Object.entries(stacks).filter(([, stack]) => stack);
}

/** Equal for sightings that tell the same story about the same lines of the user's source. */
export function storyOf(sighting: Sighting): string {
  const lines = stacksOf(sighting).flatMap(([event, stack]) => [event, ...linesOf(stack)]);
  return [sighting.kind, sighting.resource, ...lines].join('\n');
}

/** One for each story and label. A sighting that lacks stacks joins one that has those and more. */
export function merged(sightings: readonly Sighting[]): Sighting[] {
  const byLabel = new Map<string, Sighting[]>();
  const fullestFirst = [...sightings].sort((a, b) => stacksOf(b).length - stacksOf(a).length);
  for (const sighting of fullestFirst) {
    const key = [sighting.kind, sighting.resource, sighting.label].join('\n');
    const peers = byLabel.get(key) ?? [];
    byLabel.set(key, peers);
    const at = peers.findIndex((peer) => isPartOf(sighting, peer));
    if (at < 0) peers.push(sighting);
    else peers[at] = sum(peers[at]!, sighting);
  }
  return [...byLabel.values()].flat();
}

function isPartOf(part: Sighting, { stacks }: Sighting): boolean {
  return stacksOf(part).every(([event, stack]) => {
    const other = stacks[event as keyof typeof stacks] ?? '';
    return stack === other || linesOf(stack).join() === linesOf(other).join();
  });
}

/** A sighting as users get it, with only their own frames. */
export function findingOf(sighting: Sighting): Finding {
  const stacks = stacksOf(sighting).map(([event, stack]) => [event, usersFrames(stack).join('\n')]);
  return { ...sighting, stacks: Object.fromEntries(stacks) as Finding['stacks'] } as Finding;
}

export function withoutIgnored(
  sightings: readonly Sighting[],
  ignore: Ignore<Finding> | undefined,
): Sighting[] {
  return sightings.filter((sighting) => {
    // A function is asked only about findings.
    const isFinding = sighting.kind !== 'unused' && sighting.kind !== 'unseen';
    if (!ignore || (typeof ignore === 'function' && !isFinding)) return true;
    return !isIgnored(findingOf(sighting), Object.values(sighting.stacks).join('\n'), ignore);
  });
}
