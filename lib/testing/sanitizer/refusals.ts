// WebGPU's own errors are evidence of a use after free that the tracker cannot see: through a group that
// is older than the check, of a resource that was destroyed before it, or of a canvas's expired texture.

import { isUsers, libraryFolder } from '../stacks/frames.js';
import type { Sighting } from './tally.js';

export const CANVAS_TEXTURE = 'canvas texture';

/** How Dawn and wgpu name an object: as `[Buffer "name"]`, or as `Buffer with 'name' label`. */
const OBJECT =
  /\b(Buffer|Texture|QuerySet|ExternalTexture)(?: "(.*?)"\]| with '(.*?)' label| \(unlabeled|\])/s;

/** The finding that a validation error stands for, if it is about something destroyed. */
export function useAfterFreeIn(message: string, stack: string): Sighting | null {
  const [whole, name, dawnLabel, wgpuLabel] = OBJECT.exec(message) ?? [];
  if (!whole) return null;
  const [problem = ''] = message
    .replace(whole, '')
    .replace(/".*?"\]/gs, '')
    .split('\n');
  if (!/\bdestroyed\b/i.test(problem)) return null;
  return {
    kind: 'use-after-free',
    resource: name!.replace(/\B[A-Z]/g, ' $&').toLowerCase(),
    label: dawnLabel ?? wgpuLabel ?? '',
    count: 1,
    // Dawn in Node reports during the call. Anywhere else, the stack has only the library's frames.
    stacks: libraryFolder && stack.split('\n').some(isUsers) ? { used: stack } : {},
    cause: message,
  };
}
