import { isTexture, wrongType } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { ownedByHandle } from '../lifetime/ownership.js';
import { noteView, VIEW_MEMBERS, viewKey } from '../usage/observe-objects.js';
import { recordOf, type ViewRecord } from '../usage/records.js';

const VIEW_OPTIONS = ['label', ...VIEW_MEMBERS];

/** Each texture's views, by the key of their descriptors. */
const views = new WeakMap<GPUTexture, Map<string, GPUTextureView>>();

/**
 * A view of the texture in a handle, as an attachment or for {@link bindGroup} and {@link dispatch}. It is
 * cached, so call it in every frame. It is stale once the texture is freed, until a pooled texture's
 * next owner asks for it.
 *
 * @throws `moved` or `disposed` for an empty handle, and `usage` for anything but a handle of a texture.
 * @example
 * ```ts
 * const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST;
 * using sky = makeTexture(device, { size: [256, 256, 6], format: 'rgba8unorm', usage });
 * const group = bindGroup(device, pipeline, [textureView(sky, { dimension: 'cube' })]);
 * ```
 */
export function textureView(
  handle: { readonly value: GPUTexture; get(): GPUTexture | null },
  descriptor: GPUTextureViewDescriptor = {},
): GPUTextureView {
  const owned = ownedByHandle(handle);
  if (!isTexture(owned?.target))
    wrongType('the texture', 'a handle of a GPUTexture', owned?.target ?? handle);
  checkOptions(descriptor, VIEW_OPTIONS);
  const view = cachedView({ raw: owned.target }, descriptor);
  // A pooled texture keeps its views, which stand for its new owner from now on.
  (recordOf(view) as ViewRecord).tracked = owned.control.tracked!;
  owned.control.exposed = true;
  return view;
}

/** @internal */
export function cachedView(
  { raw }: { readonly raw: GPUTexture },
  descriptor: GPUTextureViewDescriptor,
): GPUTextureView {
  let byKey = views.get(raw);
  if (!byKey) views.set(raw, (byKey = new Map<string, GPUTextureView>()));
  const key = viewKey(descriptor);
  let view = byKey.get(key);
  if (!view) {
    byKey.set(key, (view = raw.createView(descriptor)));
    noteView(view, raw, descriptor);
  }
  return view;
}
