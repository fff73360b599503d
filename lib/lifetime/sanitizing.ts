// How the library tells the sanitizer of `gpu-ptr/testing` what no call to WebGPU shows. The sanitizer
// may belong to another copy of the library, so it relies on nothing here but plain members.

import type { Layout } from '../core/layout.js';
import type { DeviceState } from '../device/device-state.js';
import type { Extent } from '../usage/access-list.js';
import { staleUses } from '../usage/listener.js';
import type { Tracked, TrackedResource } from '../usage/tracked.js';
import type { UsageScope } from '../usage/usage-scope.js';
import type { ControlBlock } from './control-block.js';

/** A whole buffer or texture, with the record that this copy's tracker has of it. */
export interface Backing {
  readonly device: DeviceState;
  readonly raw: GPUBuffer | GPUTexture;
  readonly tracked: TrackedResource;
}

/** A `scope` is that of the user's encoder which the work goes into, or null for the timeline. */
export interface SanitizerHook {
  /** Whether pools and arenas have to keep freed memory out of use. */
  readonly quarantines: boolean;
  /** Memory has a new owner, and has been zeroed or poisoned if it is going to be. */
  allocated(control: ControlBlock, byteOffset: number, isUninitialized: boolean): void;
  freed(control: ControlBlock, freedAt: string): void;
  /** An operation reads these addresses, or may write them. */
  accessed(backing: Backing, extent: Extent, writes: boolean, scope: UsageScope | null): void;
  /** The timeline sets some elements from the host's bytes, which repeat if they are too few. */
  uploaded(backing: Backing, layout: Layout, bytes: ArrayBufferView): void;
  /** The same for texels. `size` counts texels, and the rows of `bytes` have no padding. */
  uploadedTexels(
    backing: Backing,
    destination: Omit<GPUTexelCopyTextureInfo, 'texture'>,
    size: readonly number[],
    bytes: Uint8Array,
  ): void;
  /** An arena keeps these bytes out of use. `drain` makes it give up all that it keeps so. */
  enteredQuarantine(backing: Backing, start: number, end: number, drain: () => void): void;
  leftQuarantine(backing: Backing, start: number, end: number): void;
  /** A raw call is about to be refused, because it uses freed memory. */
  refusedUse(tracked: Tracked): void;
  /** The same for a call that was given a pointer or an owner. */
  refusedPointer(label: string, allocatedAt: string, freedAt: string): void;
}

export let sanitizerHook: SanitizerHook | null = null;

export function setSanitizerHook(hook: SanitizerHook | null): void {
  sanitizerHook = hook;
  staleUses.listener = hook && ((tracked) => hook.refusedUse(tracked));
}

/** Repeated, this byte is huge as an integer and as a float of any width, and is no NaN. */
export const POISON = 0x7b;
