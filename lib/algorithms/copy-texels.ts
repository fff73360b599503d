// The routes of a copy that has a view of texels on one side or both. Texels are bytes with no
// element type, so the other side may have any.

import { Region } from '../commands/region.js';
import { UINT8 } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';
import { targetOf, type Policy } from '../execution/policy.js';
import { TEXEL_BOX, TexelView } from '../pointers/texel-view.js';
import { checkRoom } from '../transfer/operations.js';
import type { TexelBox } from '../transfer/texel-box.js';
import { checkFills, copyFromTexels, copyToTexels } from '../transfer/texel-operations.js';
import { downloadTexels, lengthAs } from '../transfer/texel-operations.js';
import { dataAs, lengthOf, operandOf, sourceOf, store } from './operands.js';
import { checkCanDownload } from './route.js';

export function copyWithTexels(
  source: unknown,
  destination: unknown,
  policy: Policy | undefined,
): Promise<void> | void {
  if (!(destination instanceof TexelView)) {
    return fromTexels((source as TexelView)[TEXEL_BOX](), destination, policy);
  }
  const box = destination[TEXEL_BOX]();
  if (source instanceof TexelView) return copyToTexels(source[TEXEL_BOX](), box, policy);
  targetOf(policy, box.device);
  box.checkDestination();
  const from = sourceOf(source, box.byteLength);
  // An iterable runs the user's code, which may have freed the texture.
  box.control?.checkLive();
  if (from instanceof Region) return copyToTexels(from, box, policy);
  checkFills(lengthOf(from, UINT8), box);
  copyToTexels(bytesOf(from.data ?? dataAs(from, UINT8, box.label, false)), box, policy);
}

function fromTexels(
  box: TexelBox,
  destination: unknown,
  policy: Policy | undefined,
): Promise<void> | void {
  const to = operandOf('the destination', destination);
  if (to instanceof Region) return copyFromTexels(box, to, policy);
  checkCanDownload(to, box.device, policy);
  const type = to.type ?? UINT8;
  checkRoom(lengthAs(box, type), lengthOf(to, type), 'host data');
  if (to.data) return downloadTexels(box, bytesOf(to.data), () => undefined);
  const bytes = new Uint8Array(box.byteLength);
  return downloadTexels(box, bytes, () => store(bytes, UINT8, to));
}
