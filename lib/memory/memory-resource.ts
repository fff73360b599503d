/** A range of a buffer that a resource handed out. */
export interface Block {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
  readonly byteLength: number;
}

/** What a block is asked for with. */
export interface BlockOptions {
  /** The flags that its buffer needs. */
  readonly usage: number;
  readonly label?: string | undefined;
  /** A multiple of 4 that `byteOffset` has to be a multiple of, in place of the usual alignment. */
  readonly alignment?: number | undefined;
}

/** A source of device memory. Implement it to give pointers memory of your own choosing. */
export interface MemoryResource {
  readonly device: GPUDevice;
  /** Gives at least `byteLength` bytes at an offset that is a multiple of `alignment` or else of 8, or throws. */
  allocate(byteLength: number, options: BlockOptions): Block;
  /** Takes back the very object that `allocate` gave. */
  deallocate(block: Block): void;
}

/** Where memory comes from: a resource, or a device for one buffer per allocation. */
export type MemorySource = GPUDevice | MemoryResource;

/** A resource's figures at one moment. */
export interface ResourceStats {
  /** The bytes that were asked for and have not come back. */
  readonly liveBytes: number;
  /** The most that `liveBytes` has been. */
  readonly peakBytes: number;
  /** The bytes held from upstream, in use or not. */
  readonly reservedBytes: number;
  /** The part of `liveBytes` that has been freed, and waits for unsubmitted work that uses it. */
  readonly heldBytes: number;
  readonly liveCount: number;
}
