// Wraps the methods by which any code makes devices, buffers, textures and query sets. All devices are
// watched by wrapping their class, and a single one by wrapping the object. Checks share the wrappers,
// and the last to let go puts the methods back.

import { fail } from '../../core/errors.js';
import { MADE_BY_LIBRARY } from '../../lifetime/gpu-resource.js';
import { patch, type Method } from '../../device/patch.js';
import type { EntryPoint } from '../../lifetime/tracking.js';
import { stackAbove } from '../stacks/capture.js';
import { builtinModule } from './async-scope.js';
import { DeviceRecord } from './devices.js';
import type { Raw } from './raw-allocations.js';

export interface DeviceEvents {
  /** Anyone is making a resource or an encoder on it. */
  used(device: GPUDevice): void;
  /** `entry` is the wrapper, so a stack above it starts at the code that made the resource. */
  created(raw: Raw, device: GPUDevice, entry: EntryPoint): void;
}

/** The classes of one implementation of WebGPU. */
export interface WebGpuClasses {
  readonly GPUDevice: { readonly prototype: GPUDevice };
  readonly GPUAdapter: { readonly prototype: GPUAdapter };
  readonly GPUQueue: { readonly prototype: GPUQueue };
  readonly GPUBuffer: { readonly prototype: GPUBuffer };
  readonly GPUTexture: { readonly prototype: GPUTexture };
  readonly GPUQuerySet: { readonly prototype: GPUQuerySet };
  readonly GPUCanvasContext?: { readonly prototype: GPUCanvasContext };
}

const CREATORS = ['createBuffer', 'createTexture', 'createQuerySet'];

const wrapped = new WeakMap<object, { users: number; restore: (() => void)[] }>();

/** The realm's classes, or Dawn's if the program has loaded it without defining its globals. */
export function webGpuClasses(): WebGpuClasses | undefined {
  if ('GPUDevice' in globalThis) return globalThis;
  const loaded = builtinModule('node:module')?.createRequire('/').cache ?? {};
  const dawn = Object.keys(loaded).find((path) => path.endsWith('dawn.node'));
  return dawn ? (loaded[dawn]!.exports as { globals?: WebGpuClasses }).globals : undefined;
}

/** As `webGpuClasses`, but throws `usage` where there is no WebGPU. */
export function classesOrFail(): WebGpuClasses {
  return webGpuClasses() ?? fail('usage', NO_WEBGPU);
}

const NO_WEBGPU =
  'Cannot watch all devices: there is no WebGPU here. In Node, first await installGpu() or ' +
  'openDevice() from gpu-ptr/node. In a browser, use a secure context.';

/** Each of these gives the function that lets go of the wrappers. */
export function watchAllDevices({ GPUDevice }: WebGpuClasses, events: DeviceEvents): () => void {
  const { prototype } = GPUDevice;
  // A steady frame allocates nothing, so only its encoder shows which device it runs on.
  const wrapEncoder = (original: Method): Method =>
    function (...args) {
      const encoder = original.apply(this, args);
      events.used(this as GPUDevice);
      return encoder;
    };
  return share(prototype, () => [
    ...wrapDevice(prototype, events, (self) => self as GPUDevice),
    patch(prototype, 'createCommandEncoder', wrapEncoder),
  ]);
}

export function watchDevice(device: GPUDevice, events: DeviceEvents): () => void {
  const prototype = Object.getPrototypeOf(device) as object;
  // The class does not cover a device whose own methods someone else has wrapped.
  const isCovered =
    wrapped.has(prototype) &&
    [...CREATORS, 'destroy'].every((at) => Reflect.get(device, at) === Reflect.get(prototype, at));
  return share(isCovered ? prototype : device, () => wrapDevice(device, events, () => device));
}

/** `requested` is called as a device is requested, and the function that it gives as that arrives. */
export function watchAdapters(
  { GPUAdapter }: WebGpuClasses,
  requested: (stack: string) => (device: GPUDevice) => void,
): () => void {
  const wrap = (original: Method): Method =>
    function requestDevice(...args) {
      const arrived = requested(stackAbove(requestDevice));
      const request = original.apply(this, args) as Promise<GPUDevice>;
      return request.then((device) => (arrived(device), device));
    };
  return share(GPUAdapter.prototype, () => [patch(GPUAdapter.prototype, 'requestDevice', wrap)]);
}

function wrapDevice(
  target: GPUDevice,
  events: DeviceEvents,
  deviceOf: (receiver: unknown) => GPUDevice,
): (() => void)[] {
  const wrapCreator = (original: Method): Method =>
    function create(...args) {
      const raw = original.apply(this, args) as Raw;
      events.used(deviceOf(this));
      if (!(MADE_BY_LIBRARY in (args[0] as unknown as object)))
        events.created(raw, deviceOf(this), create);
      return raw;
    };
  const wrapDestroy = (original: Method): Method =>
    function (...args) {
      DeviceRecord.of(deviceOf(this)).destroying();
      return original.apply(this, args);
    };
  return [
    ...CREATORS.map((name) => patch(target, name, wrapCreator)),
    patch(target, 'destroy', wrapDestroy),
  ];
}

function share(target: object, wrap: () => (() => void)[]): () => void {
  const state = wrapped.get(target) ?? { users: 0, restore: wrap() };
  wrapped.set(target, state);
  state.users++;
  // A check must not keep a device alive.
  return letGo.bind(null, new WeakRef(target));
}

function letGo(reference: WeakRef<object>): void {
  const target = reference.deref();
  const state = target && wrapped.get(target);
  if (!state || --state.users > 0) return;
  for (const restore of state.restore) restore();
  wrapped.delete(target);
}
