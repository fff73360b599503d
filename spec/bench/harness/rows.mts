// What a section of the benchmark is made of. A section lists groups. A group is a function that
// sets up some contenders and returns the rows that compare them:
//
//   function upload({ device, own }: Bench): Row[] {
//     const data = noise(KiB);
//     const to = own(makeUnique(device, Uint8Array, KiB));
//     const common = { ...mustHold(device, [to.buffer], data), operations: 1 };
//     const ours = { ...common, run: () => copy(data, to) };
//     const theirs = { ...common, run: () => device.queue.writeBuffer(to.buffer, 0, data) };
//     return [{ work: 'upload 1 KiB', ours, baseline: '`writeBuffer`', theirs }];
//   }
//
// All the contenders of a group race together, and one that stands in several rows is timed once.

export type Runtime = 'node' | 'chromium';

/** Dawn's null back end validates and encodes commands, and runs none. */
export type Adapter = 'hardware' | 'software' | 'null';

/** What a group is given. */
export interface Bench {
  /** A device with default limits, which is never attached. */
  device: GPUDevice;
  /** Another device with default limits, which is under `attach` throughout. */
  attached: GPUDevice;
  /** A device whose buffers and bindings reach 1 GiB. */
  roomy: GPUDevice;
  /** Opens a device that is destroyed when the group ends. */
  open(requiredLimits?: Record<string, number>): Promise<GPUDevice>;
  /** Disposes or destroys `resource` when the group ends. */
  own<T extends Disposable | { destroy(): unknown }>(resource: T): T;
  /** The given count on a GPU, and a smaller one on a software adapter. */
  cutCount(count: number): number;
  /** The given size on a GPU, and a smaller one on a software adapter. */
  cutSize(bytes: number): number;
}

/** How to tell that a run did its work. `check` has to throw after `spoil`, and pass after a run. */
export interface Outcome {
  device: GPUDevice;
  spoil(): unknown;
  check(): unknown;
}

/** How much one run does. It is given in one of these two ways. */
export interface Amount {
  /** A count of operations, for a figure in µs each. */
  operations?: number;
  /** The bytes moved, for a figure in GB/s. */
  bytes?: number;
}

/** One way to do a piece of work. It is timed until its device's queue is idle. */
export interface Contender extends Outcome, Amount {
  run(): unknown;
  /** Marks work that keeps only the GPU busy, whose rounds are made long in Node as well. */
  gpuBound?: boolean;
  /** Marks a whole frame. Its rounds are long too, and its time in JavaScript is given. */
  isFrame?: boolean;
}

export interface Comparison<Side = Contender> {
  work: string;
  ours: Side;
  baseline: string;
  theirs: Side;
}

/** An amount of memory, which the group has measured itself. */
export interface Footprint {
  work: string;
  bytes: number;
}

/**
 * A comparison whose contenders would slow each other merely by existing, as 100,000 live objects
 * slow the collector. Each is set up, timed and freed before the other is made.
 */
export interface SeparateComparison extends Omit<Comparison, 'ours' | 'theirs'> {
  makeOurs(bench: Bench): Contender | Promise<Contender>;
  makeTheirs(bench: Bench): Contender | Promise<Contender>;
}

export type Row = Comparison | SeparateComparison | Footprint;

export type Group = (bench: Bench) => Row[] | Promise<Row[]>;

export interface Section {
  title: string;
  groups: Group[];
}
