// `copy`, `fill` and streams reach the code for textures only through a view of texels. So a program that
// never calls `texels` bundles none of it.

import type { Region } from '../commands/region.js';
import type { DeviceState } from '../device/device-state.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { CommandTarget, Executor } from '../queue/command-target.js';
import type { Policy } from '../queue/policy.js';

/** @internal The property under which a view has its operations. */
export const TEXEL_OPERATIONS = Symbol('texel operations');

/** @internal What a stream fills, a part at a time: a pointer or texels. */
export interface Sink {
  readonly device: DeviceState;
  readonly label: string;
  /** How many bytes of the stream it takes. All parts but the last are multiples of `unitBytes`. */
  readonly byteLength: number;
  readonly unitBytes: number;
  readonly control: ControlBlock | null;
  readonly backing: GpuResource | null;
  /** The address up to which its memory has to stay in use. */
  readonly end: number;
  /** Checks that it can take `count` bytes from `first` on, and gives the hazards of that. */
  admit(executor: Executor, first: number, count: number): number;
  record(target: CommandTarget, bytes: Region, first: number): void;
}

/** @internal */
export interface TexelOperations {
  /** One side or both is a view of texels. */
  copy(source: unknown, destination: unknown, policy: Policy | undefined): Promise<void> | void;
  fill(view: unknown, texel: unknown, policy: Policy | undefined): void;
  sink(view: unknown): Sink;
}

/** @internal The operations of a view of texels, or undefined for any other value. */
export function texelOperationsOf(value: unknown): TexelOperations | undefined {
  return (value as { [TEXEL_OPERATIONS]?: TexelOperations } | null | undefined)?.[TEXEL_OPERATIONS];
}
