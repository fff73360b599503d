/** Ends a buffer's mapping. As WebGPU specifies, it does nothing if there is none, and never throws. */
export function unmap(buffer: GPUBuffer): void {
  try {
    buffer.unmap();
  } catch {
    // Deno throws if the mapping failed, or if the buffer or its device was destroyed.
  }
}
