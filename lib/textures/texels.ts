// Makes views of texels, and routes the copies and fills that have one on a side. Texels are bytes
// with no element type, so the other side may have any.

import { Region } from '../commands/region.js';
import { checkDevice, isTexture, wrongType } from '../core/checks.js';
import { UINT8 } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { bytesOf, isBinary } from '../core/host-data.js';
import { DeviceState } from '../device/device-state.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { ownedByHandle } from '../lifetime/ownership.js';
import type { TexelOperations } from '../pointers/texel-operand.js';
import { copyExternalImage, isExternalImage } from './external-image.js';
import { newTexelView, TEXEL_BOX, TexelView } from './texel-view.js';
import { checkRoom } from '../transfer/operations.js';
import { TexelBox, type TexelOptions } from './texel-box.js';
import { checkFills, copyBetweenTexels, copyFromTexels, copyToTexels } from './texel-operations.js';
import { downloadTexels, fillTexels, lengthAs, texelSink } from './texel-operations.js';
import { dataAs, lengthOf, operandOf, sourceOf, store } from '../algorithms/operands.js';
import { checkCanDownload } from '../algorithms/route.js';

/**
 * A view of a texture, or of the texture in a handle, for `copy`, `fill` and `read`. The rows need no
 * padding on the other side. Texels are as exact as WebGPU's own texel copies, which may change a NaN.
 *
 * @throws `range` for a box that leaves the level, cuts a compressed block or is a part of a depth or
 * stencil layer. `usage` for an aspect that the format lacks.
 * @example
 * ```ts
 * const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
 * const texture = device.createTexture({ size: [100, 100], format: 'rgba8unorm', usage });
 * using image = UniqueHandle.adopt(device, texture);
 * fill(texels(device, image, { size: [10, 10] }), Uint8Array.of(255, 0, 0, 255));
 * const pixels = await texels(device, image, { flipY: true }).read(); // 40,000 bytes
 * ```
 */
export function texels(
  device: GPUDevice,
  texture: GPUTexture | { readonly value: GPUTexture; get(): GPUTexture | null },
  options: TexelOptions = {},
): TexelView {
  const state = DeviceState.of(checkDevice(device));
  const owned = ownedByHandle(texture);
  const raw: unknown = owned ? owned.target : texture;
  if (!isTexture(raw)) wrongType('the texture', 'a GPUTexture, or a handle of one', raw);
  if (owned && owned.control.device !== state) {
    fail('usage', `The texture ${named(owned.control.label)} is on another device. Pass that one.`);
  }
  const box = new TexelBox(state, raw, owned?.control ?? null, options);
  return newTexelView(box, owned?.token ?? null, OPERATIONS);
}

const OPERATIONS: TexelOperations = {
  copy: copyWithTexels,
  fill: fillWithTexel,
  sink: (view) => texelSink((view as TexelView)[TEXEL_BOX]()),
};

function copyWithTexels(
  source: unknown,
  destination: unknown,
  policy: Policy | undefined,
): Promise<void> | void {
  if (!(destination instanceof TexelView)) {
    return fromTexels((source as TexelView)[TEXEL_BOX](), destination, policy);
  }
  const box = destination[TEXEL_BOX]();
  if (source instanceof TexelView) return copyBetweenTexels(source[TEXEL_BOX](), box, policy);
  const executor = executorOf(policy, box.device);
  if (isExternalImage(source)) return copyExternalImage(source, box, executor);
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
  box.checkSource();
  const type = to.type ?? UINT8;
  checkRoom(lengthAs(box, type), lengthOf(to, type), 'host data');
  if (to.data) return downloadTexels(box, bytesOf(to.data), () => undefined);
  const bytes = new Uint8Array(box.byteLength);
  return downloadTexels(box, bytes, () => store(bytes, UINT8, to));
}

function fillWithTexel(view: TexelView, texel: unknown, policy: Policy | undefined): void {
  const box = view[TEXEL_BOX]();
  if (texel === 0) return fillTexels(box, new Uint8Array(box.block.byteLength), policy);
  if (!isBinary(texel)) wrongType('the texel', 'its bytes in a typed array, or 0', texel);
  fillTexels(box, bytesOf(texel), policy);
}
