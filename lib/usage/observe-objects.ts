// Notes what the objects that a device makes are made of: groups, layouts, pipelines and views.

import { isBuffer } from '../core/checks.js';
import { GUARDS } from '../device/getter-guards.js';
import { patchInstance, type Method } from '../device/patch.js';
import type { Wrappers } from './recording.js';
import {
  GroupRecord,
  objectRecord,
  ObjectRecord,
  recordOf,
  setRecord,
  textureUse,
} from './records.js';
import { trackedBuffer, trackedTexture, ViewRecord, type VertexStep } from './records.js';
import { clock, newId, type Use } from './tracked.js';

/** A wrapper that gives `note` what the method has made, and the descriptor that it was made from. */
function notingResult<R, D>(note: (made: R, descriptor: D) => void): Wrappers[string] {
  return (original) =>
    function (...args) {
      const made = original.apply(this, args) as R;
      note(made, args[0] as D);
      return made;
    };
}

/** What an entry of a bind group uses. It is null for an unknown view, and undefined for a sampler. */
function useOf(
  { binding, resource }: GPUBindGroupEntry,
  layout: ObjectRecord,
): Use | null | undefined {
  const mode = layout.modeOf(binding);
  const {
    buffer,
    offset = 0,
    size,
  } = (isBuffer(resource) ? { buffer: resource } : resource) as GPUBufferBinding;
  if (buffer) {
    const tracked = trackedBuffer(buffer);
    return tracked.use(offset, size === undefined ? tracked.end : offset + size, mode, binding);
  }
  if (resource.constructor.name === 'GPUSampler') return undefined;
  return textureUse(resource as GPUTextureView, mode, binding);
}

function noteGroup(
  group: GPUBindGroup,
  { label = '', layout, entries }: GPUBindGroupDescriptor,
): void {
  const record = objectRecord(layout);
  const uses = [...entries].map((entry) => useOf(entry, record));
  const known = uses.filter((use) => use !== null && use !== undefined);
  setRecord(group, new GroupRecord(label, record.entries, known, uses.includes(null)));
}

function noteLayout(layout: GPUBindGroupLayout, { entries }: GPUBindGroupLayoutDescriptor): void {
  // Any other iterable may have been used up by now. The layout then stays unknown.
  if (!Array.isArray(entries)) return;
  const described = entries.map(({ binding, buffer, storageTexture }) => {
    const writes =
      buffer?.type === 'storage' || (storageTexture && storageTexture.access !== 'read-only');
    return [
      binding,
      { isReadOnly: !writes, isDynamic: Boolean(buffer?.hasDynamicOffset) },
    ] as const;
  });
  objectRecord(layout).entries = new Map(described);
}

function notePipelineLayout(
  layout: GPUPipelineLayout,
  { bindGroupLayouts }: GPUPipelineLayoutDescriptor,
): void {
  if (!Array.isArray(bindGroupLayouts)) return;
  objectRecord(layout).groups = bindGroupLayouts.map((each) =>
    each ? objectRecord(each) : undefined,
  );
}

type PipelineDescriptor = Partial<GPURenderPipelineDescriptor> | undefined;
type PipelineFacts = Pick<ObjectRecord, 'vertexSteps'> & { readonly layout: unknown };

/** The descriptor may have changed by the time that an async pipeline is ready. */
function factsOf(descriptor: PipelineDescriptor): PipelineFacts {
  const buffers = descriptor?.vertex?.buffers ?? [];
  const stepOf = (it: GPUVertexBufferLayout | null | undefined): VertexStep | null =>
    it ? { stride: it.arrayStride, isPerInstance: it.stepMode === 'instance' } : null;
  return {
    layout: descriptor?.layout,
    vertexSteps: Array.isArray(buffers) ? buffers.map(stepOf) : null,
  };
}

/** Each call of `getBindGroupLayout` gives a new object for the same layout. This gives them one record. */
function notePipeline(pipeline: GPUPipelineBase, { layout, vertexSteps }: PipelineFacts): void {
  const record = objectRecord(pipeline);
  record.vertexSteps = vertexSteps;
  const explicit = recordOf(layout);
  if (explicit instanceof ObjectRecord) record.groups = [...explicit.groups];
  record.hasDynamicOffsets = record.groups.some((group) =>
    [...(group?.entries?.values() ?? [])].some(({ isDynamic }) => isDynamic),
  );
  const note = notingResult((made: object, index: number) => setRecord(made, record.group(index)));
  patchInstance(pipeline, 'getBindGroupLayout', note);
}

const notingPipeline = notingResult((pipeline: GPUPipelineBase, descriptor: PipelineDescriptor) =>
  notePipeline(pipeline, factsOf(descriptor)),
);

function notingLaterPipeline(original: Method): Method {
  return function (...args) {
    const facts = factsOf(args[0]);
    const made = original.apply(this, args) as Promise<GPUPipelineBase>;
    return made.then((pipeline) => (notePipeline(pipeline, facts), pipeline));
  };
}

/** Says what a view is of. Views with equal descriptors can stand in for each other in a bind group. */
export function noteView(
  view: GPUTextureView,
  texture: GPUTexture,
  descriptor?: GPUTextureViewDescriptor,
): ViewRecord {
  const tracked = trackedTexture(texture);
  const key = viewKey(descriptor);
  let id = tracked.viewIds.get(key);
  if (id === undefined) tracked.viewIds.set(key, (id = newId()));
  return setRecord(view, new ViewRecord(id, texture, tracked.current));
}

export const VIEW_MEMBERS = [
  ...['format', 'dimension', 'usage', 'aspect', 'swizzle'],
  ...['baseMipLevel', 'mipLevelCount', 'baseArrayLayer', 'arrayLayerCount'],
];

/** Equal for descriptors that differ in nothing but their labels. */
export function viewKey(descriptor: GPUTextureViewDescriptor | undefined): string {
  const members = (descriptor ?? {}) as Record<string, string | number | undefined>;
  return VIEW_MEMBERS.map((name) => members[name]).join();
}

const withObservedViews = new WeakSet<GPUTexture>();

/** Wraps a texture's `createView`. It stays wrapped, since a later observer has to know those views too. */
export function observeViews(texture: GPUTexture): void {
  if (withObservedViews.has(texture)) return;
  withObservedViews.add(texture);
  const note = (view: GPUTextureView, descriptor?: GPUTextureViewDescriptor): unknown =>
    noteView(view, texture, descriptor);
  patchInstance(texture, 'createView', notingResult(note));
}

function noteTexture(texture: GPUTexture): void {
  const tracked = trackedTexture(texture);
  tracked.isLasting = true;
  tracked.escapedAt = ++clock.now;
  observeViews(texture);
}

/** The methods of a device that make something which a command can use or a group can bind. */
export const CREATORS: Wrappers = {
  createBindGroup: (original) =>
    GUARDS.GPUDevice.createBindGroup(notingResult(noteGroup)(original)),
  createBindGroupLayout: notingResult(noteLayout),
  createPipelineLayout: notingResult(notePipelineLayout),
  createComputePipeline: notingPipeline,
  createRenderPipeline: notingPipeline,
  createComputePipelineAsync: notingLaterPipeline,
  createRenderPipelineAsync: notingLaterPipeline,
  createTexture: notingResult(noteTexture),
};
