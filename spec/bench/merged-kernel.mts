// The least that small copies to many buffers can cost through a kernel. The buffers and sizes are
// known ahead, so every bind group is made once, and nothing is checked, sorted or put in a table.
import { bind, compile, submitPass } from './by-hand.mjs';

/** The storage buffers that a shader may bind under default limits. */
const BINDINGS = 8;

/** Workgroup n copies the nth 256 bytes of a shared source, or the nth source, to the nth destination. */
function wgsl(sources: number, destinations: number): string {
  const lines = (count: number, line: (n: number) => string) =>
    Array.from({ length: count }, (_, n) => line(n)).join('\n');
  const declare = (binding: number, access: string, name: string) =>
    `@group(0) @binding(${binding}) var<storage, ${access}> ${name}: array<u32>;`;
  const load = (n: number) => (sources === 1 ? `source0[${64 * n} + word]` : `source${n}[word]`);
  return `
    ${lines(sources, (n) => declare(n, 'read', `source${n}`))}
    ${lines(destinations, (n) => declare(sources + n, 'read_write', `destination${n}`))}

    @compute @workgroup_size(64)
    fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) word: u32) {
      switch group.x {
        ${lines(destinations, (n) => `case ${n} { destination${n}[word] = ${load(n)}; }`)}
        default {}
      }
    }`;
}

/**
 * Gives a function that copies 256 bytes to each destination in one pass. `from` is a buffer for each
 * of them, or one buffer that holds all their bytes end to end.
 */
export function mergedKernel(device: GPUDevice, from: GPUBuffer | GPUBuffer[], to: GPUBuffer[]) {
  const most = Array.isArray(from) ? BINDINGS / 2 : BINDINGS - 1;
  const dispatches: { pipeline: GPUComputePipeline; group: GPUBindGroup; count: number }[] = [];
  for (let first = 0; first < to.length; first += most) {
    const whole = (buffers: GPUBuffer[]) =>
      buffers.slice(first, first + most).map((buffer) => ({ buffer }));
    const destinations = whole(to);
    const count = destinations.length;
    const sources = Array.isArray(from)
      ? whole(from)
      : [{ buffer: from, offset: 256 * first, size: 256 * count }];
    const last = dispatches.at(-1);
    const pipeline =
      last?.count === count ? last.pipeline : compile(device, wgsl(sources.length, count));
    const group = bind(device, pipeline.getBindGroupLayout(0), [...sources, ...destinations]);
    dispatches.push({ pipeline, group, count });
  }
  return () =>
    submitPass(device, (pass) => {
      let current: GPUComputePipeline | undefined;
      for (const { pipeline, group, count } of dispatches) {
        if (pipeline !== current) pass.setPipeline((current = pipeline));
        pass.setBindGroup(0, group);
        pass.dispatchWorkgroups(count);
      }
    });
}
