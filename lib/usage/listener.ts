// How the tracker tells the checks of `gpu-ptr/testing` what it sees. Both hooks are null unless a
// check runs, and testing that is all that they cost.

import type { Tracked, Use } from './tracked.js';
import type { UsageScope } from './usage-scope.js';

/** The box of a copy, and for each of the copy's uses that is a texture, its argument. */
export interface CopiedTexels {
  readonly sides: readonly (GPUTexelCopyTextureInfo | null)[];
  readonly size: unknown;
}

/** Is told of the user's calls on one device, once the tracker has accepted them. */
export interface UsageListener {
  /** An encoder has a new command, or has begun a pass with these attachments. */
  command(scope: UsageScope, uses: readonly Use[], texels?: CopiedTexels): void;
  /** A pass or a bundle's encoder has been made. A listener that follows its calls wraps them itself. */
  drawingBegan(encoder: object, scope: UsageScope): void;
  /** These three get the arguments of the queue's method, after the call. */
  writeBuffer(args: readonly unknown[]): void;
  writeTexture(args: readonly unknown[]): void;
  copyExternalImageToTexture(args: readonly unknown[]): void;
  /** Comes just before a submit, and gives what to add to it. An encoder from before observing has no scope. */
  submitting(scopes: readonly (UsageScope | undefined)[]): GPUCommandBuffer[];
}

/** Is called just before a use of freed memory is refused. A record does not know its device. */
export const staleUses: { listener: ((tracked: Tracked) => void) | null } = { listener: null };
