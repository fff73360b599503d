/** WebGPU's buffer usage flags, for code that runs where `GPUBufferUsage` is no global. */
export const BufferUsage = Object.freeze({
  MAP_READ: 0x001,
  MAP_WRITE: 0x002,
  COPY_SRC: 0x004,
  COPY_DST: 0x008,
  INDEX: 0x010,
  VERTEX: 0x020,
  UNIFORM: 0x040,
  STORAGE: 0x080,
  INDIRECT: 0x100,
  QUERY_RESOLVE: 0x200,
} as const);

/** @internal One past the greatest set of flags. */
export const USAGE_LIMIT = 0x400;
/** @internal */
export const MAPPABLE = BufferUsage.MAP_READ | BufferUsage.MAP_WRITE;
/** @internal */
export const DEVICE_USAGE = BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST;
/** @internal */
export const UPLOAD_USAGE = BufferUsage.MAP_WRITE | BufferUsage.COPY_SRC;
/** @internal */
export const DOWNLOAD_USAGE = BufferUsage.MAP_READ | BufferUsage.COPY_DST;
