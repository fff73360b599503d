import { wrap } from './wrappers.js';

const [MAP_READ, MAP_WRITE] = [1, 2];

/** Counts the kernels that a device runs, and the other ways in which its bytes move, by size. */
export class Census {
  /** Dispatches, by the library's kernel and then by the way in which it binds its source. */
  readonly kernels: Record<string, Record<string, number>> = {};
  /** Calls, by route and then by the first of the edges that their size does not pass. */
  readonly routes: Record<string, Record<string, number>> = {};
  readonly #edges: readonly number[];
  readonly #wrappers: Disposable[];
  readonly #compiling = new Set<Promise<unknown>>();
  #hasCompiled = false;

  constructor(device: GPUDevice, edges: readonly number[]) {
    this.#edges = edges;
    this.#wrappers = [
      watch(device.queue, 'writeBuffer', (_, __, data, first = 0, length) => {
        const unit = data.BYTES_PER_ELEMENT ?? 1;
        this.#countRoute('writeBuffer', (length ?? data.byteLength / unit - first) * unit);
      }),
      watch(device, 'createBuffer', ({ mappedAtCreation, usage, size }) => {
        if (mappedAtCreation && !(usage & MAP_WRITE)) this.#countRoute('mapped at creation', size);
      }),
      wrap(device, 'createCommandEncoder', (create, ...args) => this.#watched(create(...args))),
      wrap(device, 'createComputePipelineAsync', (create, descriptor) => {
        const pipeline = create(descriptor).finally(() => this.#compiling.delete(pipeline));
        this.#compiling.add(pipeline);
        this.#hasCompiled = true;
        return pipeline;
      }),
    ];
  }

  /** Waits for the shaders that are being compiled in the background, and says if any were begun. */
  async compiled() {
    if (!this.#hasCompiled) return false;
    this.#hasCompiled = false;
    await Promise.all(this.#compiling);
    await new Promise((resolve) => setTimeout(resolve));
    return true;
  }

  print() {
    const classes = [...this.#edges, Infinity].map((bytes) => this.#classOf(bytes));
    const used = classes.filter((name) => Object.values(this.routes).some((row) => name in row));
    console.log('Dispatches of each kernel, by the way in which it binds its source:');
    console.table(this.kernels);
    console.log('Calls on each route, by their size:');
    console.table(this.routes, used);
  }

  [Symbol.dispose]() {
    for (const wrapper of this.#wrappers) wrapper[Symbol.dispose]();
  }

  #watched(encoder: GPUCommandEncoder) {
    watch(encoder, 'copyBufferToBuffer', (source, _, destination, __, size) => {
      let route = 'native copy';
      if (source.usage & MAP_WRITE) route = 'staged upload';
      if (destination.usage & MAP_READ) route = 'staged read';
      this.#countRoute(route, size);
    });
    wrap(encoder, 'beginComputePass', (begin, ...args) => {
      const pass = begin(...args);
      let label = '';
      watch(pass, 'setPipeline', (pipeline) => (label = pipeline.label));
      watch(pass, 'dispatchWorkgroups', () => this.#countKernel(label));
      return pass;
    });
    return encoder;
  }

  #countKernel(label: string) {
    if (!label.startsWith('gpu-ptr ')) return;
    const [name, binding = 'table'] = label.slice('gpu-ptr '.length).split(', ');
    const [, from, to] = /^(\w+Array) to (\w+Array)$/.exec(name) ?? [];
    let kernel = name.startsWith('shuffle') ? 'shuffle' : name;
    if (from) kernel = from === to ? 'elements' : 'elements, converting';
    countIn(this.kernels, kernel, binding);
  }

  #countRoute(route: string, byteLength: number) {
    countIn(this.routes, route, this.#classOf(byteLength));
  }

  #classOf(byteLength: number) {
    const edge = this.#edges.find((bytes) => byteLength <= bytes);
    return edge === undefined ? 'more' : `to ${edge / 1024} KiB`;
  }
}

function watch(target, name: string, note: (...args) => void) {
  return wrap(target, name, (original, ...args) => (note(...args), original(...args)));
}

function countIn(table: Record<string, Record<string, number>>, row: string, column: string) {
  table[row] ??= {};
  table[row][column] = (table[row][column] ?? 0) + 1;
}
