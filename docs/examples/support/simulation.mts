import { dispatch, makeUnique, type DevicePtr, type MemoryResource } from 'gpu-ptr';

const SHADER = /* wgsl */ `
  struct Particle { position: vec2f, velocity: vec2f }

  @group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
  @group(0) @binding(1) var<storage, read_write> forces: array<vec2f>;
  @group(0) @binding(2) var<uniform> attractor: vec2f;

  @compute @workgroup_size(64) fn pull(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) { return; }
    let toward = attractor - particles[id.x].position;
    forces[id.x] = 0.3 * toward / (dot(toward, toward) + 0.05);
  }

  @compute @workgroup_size(64) fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) { return; }
    particles[id.x].velocity += forces[id.x] / 60;
    particles[id.x].position += particles[id.x].velocity / 60;
  }`;

/** A disc of particles, each `x, y, vx, vy`, on their way round its centre. */
export function disc(count: number): Float32Array {
  const particles = new Float32Array(4 * count);
  for (let index = 0; index < count; index++) {
    const radius = 0.15 + 0.7 * Math.sqrt(index / count);
    const [x, y] = [Math.cos(index * 2.39996), Math.sin(index * 2.39996)];
    particles.set([radius * x, radius * y, -0.5 * y, 0.5 * x], 4 * index);
  }
  return particles;
}

/** Gives a function that moves particles one frame along their orbits of a wandering point. */
export function simulation(device: GPUDevice, pool: MemoryResource) {
  const module = device.createShaderModule({ code: SHADER });
  const kernel = (entryPoint: string) =>
    device.createComputePipeline({ layout: 'auto', compute: { module, entryPoint } });
  const [pull, advance] = [kernel('pull'), kernel('advance')];

  return (particles: DevicePtr<Float32Array>, frame: number): void => {
    const count = particles.length / 4;
    const attractor = Float32Array.of(0.1 * Math.cos(frame / 200), 0.1 * Math.sin(frame / 200));
    using forces = makeUnique(pool, Float32Array, 2 * count, { uninitialized: true });
    dispatch(device, pull, [particles, forces, attractor], Math.ceil(count / 64));
    dispatch(device, advance, [particles, forces], Math.ceil(count / 64));
  };
}
