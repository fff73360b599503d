// `copy` and `fill` reach the code for textures only through a view of texels. So a program that
// never calls `texels` bundles none of it.

import type { Policy } from '../execution/policy.js';

/** @internal The property under which a view has its operations. */
export const TEXEL_OPERATIONS = Symbol('texel operations');

export interface TexelOperations {
  /** One side or both is a view of texels. */
  copy(source: unknown, destination: unknown, policy: Policy | undefined): Promise<void> | void;
  fill(view: unknown, texel: unknown, policy: Policy | undefined): void;
}

/** The operations of a view of texels, or undefined for any other value. */
export function texelOperationsOf(value: unknown): TexelOperations | undefined {
  return (value as { [TEXEL_OPERATIONS]?: TexelOperations } | null | undefined)?.[TEXEL_OPERATIONS];
}
