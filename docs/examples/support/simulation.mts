import { Batch, makeUnique, PoolResource, UniqueDevicePtr, type DevicePtr } from 'gpu-ptr';

const SHADER = /* wgsl */ `
  struct Particle { position: vec2f, velocity: vec2f }

  @group(0) @binding(0) var<storage, read> current: array<Particle>;
  @group(0) @binding(1) var<storage, read_write> next: array<Particle>;
  @group(0) @binding(2) var<storage, read_write> forces: array<vec2f>;
  @group(0) @binding(3) var<storage, read> attractor: vec2f;

  @compute @workgroup_size(64) fn pull(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&current) { return; }
    let toward = attractor - current[id.x].position;
    forces[id.x] = 0.3 * toward / (dot(toward, toward) + 0.05);
  }

  @compute @workgroup_size(64) fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&current) { return; }
    let velocity = current[id.x].velocity + forces[id.x] / 60;
    next[id.x] = Particle(current[id.x].position + velocity / 60, velocity);
  }`;

/** A disc of particles, each `x, y, vx, vy`, on their way round its centre. */
function disc(count: number): Float32Array {
  const particles = new Float32Array(4 * count);
  for (let index = 0; index < count; index++) {
    const radius = 0.15 + 0.7 * Math.sqrt(index / count);
    const [x, y] = [Math.cos(index * 2.39996), Math.sin(index * 2.39996)];
    particles.set([radius * x, radius * y, -0.5 * y, 0.5 * x], 4 * index);
  }
  return particles;
}

/** Particles that orbit a moving point, in two buffers that trade places each frame. */
export class Simulation implements Disposable {
  /** Serves each frame's temporaries. */
  readonly pool: PoolResource;
  readonly #current = new UniqueDevicePtr<Float32Array>();
  readonly #next = new UniqueDevicePtr<Float32Array>();
  readonly #layout: GPUBindGroupLayout;
  readonly #stages: GPUComputePipeline[];
  #frame = 0;

  constructor(
    readonly device: GPUDevice,
    readonly count: number,
  ) {
    const types = ['read-only-storage', 'storage', 'storage', 'read-only-storage'] as const;
    this.#layout = device.createBindGroupLayout({
      entries: types.map((type, binding) => ({ binding, visibility: 4, buffer: { type } })),
    });
    const layout = device.createPipelineLayout({ bindGroupLayouts: [this.#layout] });
    const module = device.createShaderModule({ code: SHADER });
    this.#stages = ['pull', 'advance'].map((entryPoint) =>
      device.createComputePipeline({ layout, compute: { module, entryPoint } }),
    );
    this.pool = new PoolResource(device);

    using current = makeUnique(device, disc(count), { label: 'particles' });
    this.#next.assign(makeUnique(device, Float32Array, 4 * count, { label: 'particles' }));
    this.#current.assign(current);
  }

  get particles(): DevicePtr<Float32Array> {
    return this.#current.view();
  }

  step(): void {
    const { device, pool, count } = this;
    const angle = this.#frame++ / 200;
    const place = Float32Array.of(0.1 * Math.cos(angle), 0.1 * Math.sin(angle));

    using policy = new Batch(device);
    using attractor = makeUnique(pool, place, { policy });
    using forces = makeUnique(pool, Float32Array, 2 * count, { policy, uninitialized: true });

    const resources = [this.#current, this.#next, forces, attractor];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const group = device.createBindGroup({ layout: this.#layout, entries });
    policy.encode((encoder) => {
      const pass = encoder.beginComputePass();
      pass.setBindGroup(0, group);
      for (const stage of this.#stages) {
        pass.setPipeline(stage);
        pass.dispatchWorkgroups(Math.ceil(count / 64));
      }
      pass.end();
    });
    this.#current.swap(this.#next);
  } // The temporaries go back to the pool, and then the batch is submitted.

  [Symbol.dispose](): void {
    this.#current.dispose();
    this.#next.dispose();
    this.pool.dispose();
  }
}
