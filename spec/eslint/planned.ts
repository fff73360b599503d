// Declarations of the exports that the rules know, for as long as the library lacks them. One that it
// has is left out, so the cases then run on the real one.
import * as core from 'gpu-ptr';

const DECLARATIONS = {
  tidy: 'function tidy<T>(body: () => T): T;',
  keep: 'function keep<T extends Disposable>(owner: T): T;',
  makeTexture: `function makeTexture(source: unknown, descriptor: GPUTextureDescriptor):
    UniqueHandle<GPUTexture> & { byteLength: number };`,
  textureView: 'function textureView(texture: UniqueHandle<GPUTexture>): GPUTextureView;',
  DeviceCache: `class DeviceCache<K, V> {
    constructor(budget: LimitResource);
    get(key: K, make: () => V): SharedHandle<V & object>;
    load(key: K, load: (signal: AbortSignal) => Promise<V>): Promise<SharedHandle<V & object>>;
    find(key: K): SharedHandle<V & object> | undefined;
    has(key: K): boolean; clear(): void; dispose(): void; [Symbol.dispose](): void; }`,
  CachedBundle: `class CachedBundle {
    constructor(device: GPUDevice, descriptor: GPURenderBundleEncoderDescriptor,
      record: (encoder: GPURenderBundleEncoder) => void);
    readonly value: GPURenderBundle; invalidate(): void; dispose(): void; [Symbol.dispose](): void; }`,
  openStream: `function openStream(source: ReadableStream): OpenStream;
    interface OpenStream extends AsyncDisposable {
      readonly position: number; copyTo(destination: DevicePtr): Promise<void>; }`,
};

const missing = Object.entries(DECLARATIONS).filter(([name]) => !(name in core));

export const PLANNED = `
  import type { DevicePtr, LimitResource, SharedHandle, UniqueHandle } from './index.js';
  declare global { ${missing.map(([, declaration]) => declaration).join('\n')} }`;
