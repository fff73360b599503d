// The baselines: what a careful programmer writes with WebGPU alone.
import assert from 'node:assert/strict';

export const rawBuffer = (device: GPUDevice, size: number) =>
  device.createBuffer({
    size,
    usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST,
  });

export function submit(device: GPUDevice, encode: (encoder: GPUCommandEncoder) => void) {
  const encoder = device.createCommandEncoder();
  encode(encoder);
  device.queue.submit([encoder.finish()]);
}

/** The only way to learn that one submit failed. */
export function submitChecked(device: GPUDevice, encode: (encoder: GPUCommandEncoder) => void) {
  device.pushErrorScope('validation');
  submit(device, encode);
  void device.popErrorScope().then(assert.ifError);
}

const OPERANDS = `
  @group(0) @binding(0) var<storage, read> source: array<vec4u>;
  @group(0) @binding(1) var<storage, read_write> destination: array<vec4u>;`;

function compile(device: GPUDevice, code: string) {
  const module = device.createShaderModule({ code });
  return device.createComputePipeline({ layout: 'auto', compute: { module } });
}

/** A copy of one `vec4u` per invocation, with its bind groups made ahead. */
export function vec4Copy(device: GPUDevice, source: GPUBuffer, target: GPUBuffer, bytes: number) {
  const code = `
    ${OPERANDS}
    @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
      let index = id.y * 65536 + id.x;
      destination[index] = source[index];
    }`;
  const pipeline = compile(device, code);
  const size = Math.min(bytes, device.limits.maxStorageBufferBindingSize);
  const groups = Array.from({ length: bytes / size }, (_, part) =>
    device.createBindGroup({
      layout: pipeline.getBindGroupLayout(0),
      entries: [source, target].map((buffer, binding) => ({
        binding,
        resource: { buffer, offset: part * size, size },
      })),
    }),
  );
  return (encoder: GPUCommandEncoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    for (const group of groups) {
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(256, size / 2 ** 20);
    }
    pass.end();
  };
}

/** The least that a kernel copy can cost: 4 KiB at a lane given by an immediate, with no checks. */
export function bareKernelCopy(device: GPUDevice, source: GPUBuffer, target: GPUBuffer) {
  const code = `
    requires immediate_address_space;
    var<immediate> first: vec2u;
    ${OPERANDS}
    @compute @workgroup_size(256) fn main(@builtin(local_invocation_index) index: u32) {
      destination[first.y + index] = source[first.x + index];
    }`;
  const pipeline = compile(device, code);
  const group = device.createBindGroup({
    layout: pipeline.getBindGroupLayout(0),
    entries: [source, target].map((buffer, binding) => ({ binding, resource: { buffer } })),
  });
  const first = new Uint32Array(2);
  return (encoder: GPUCommandEncoder, from: number, to: number) => {
    const pass: any = encoder.beginComputePass();
    first[0] = from / 16;
    first[1] = to / 16;
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.setImmediates(0, first.buffer);
    pass.dispatchWorkgroups(1);
    pass.end();
  };
}

/** The usual way to read a buffer: new staging, then a copy of the mapped range. */
export async function readThroughNewStaging(device: GPUDevice, buffer: GPUBuffer, size: number) {
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const staging = device.createBuffer({ size, usage });
  submit(device, (encoder) => encoder.copyBufferToBuffer(buffer, 0, staging, 0, size));
  await staging.mapAsync(GPUMapMode.READ);
  const bytes = new Uint8Array(staging.getMappedRange().slice(0));
  staging.destroy();
  return bytes;
}
