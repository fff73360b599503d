// Plain WebGPU, for the baselines and the checks. Nothing here calls gpu-ptr.

export type Encode = (encoder: GPUCommandEncoder) => void;

export const rawBuffer = (device: GPUDevice, size: number, extraUsage = 0) =>
  device.createBuffer({
    size,
    usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST | extraUsage,
  });

export const downloadStaging = (device: GPUDevice, size: number) =>
  device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });

export function submit(device: GPUDevice, encode: Encode) {
  const encoder = device.createCommandEncoder();
  encode(encoder);
  device.queue.submit([encoder.finish()]);
}

export function submitPass(device: GPUDevice, encode: (pass: GPUComputePassEncoder) => void) {
  submit(device, (encoder) => {
    const pass = encoder.beginComputePass();
    encode(pass);
    pass.end();
  });
}

/** Copies whole buffers end to end into `staging`, in one submit, and gives their bytes. */
export async function readThrough(device: GPUDevice, buffers: GPUBuffer[], staging: GPUBuffer) {
  // The buffers are all of one size, and asking WebGPU for it takes a call.
  const { size } = buffers[0];
  submit(device, (encoder) =>
    buffers.forEach((buffer, at) =>
      encoder.copyBufferToBuffer(buffer, 0, staging, at * size, size),
    ),
  );
  await staging.mapAsync(GPUMapMode.READ);
  const bytes = new Uint8Array(staging.getMappedRange().slice(0));
  staging.unmap();
  return bytes;
}

export function compile(device: GPUDevice, code: string, groupLayout?: GPUBindGroupLayout) {
  return device.createComputePipeline({
    layout: groupLayout ? device.createPipelineLayout({ bindGroupLayouts: [groupLayout] }) : 'auto',
    compute: { module: device.createShaderModule({ code }) },
  });
}

/** A bind group whose bindings are numbered as `bindings` is. */
export function bind(device: GPUDevice, layout: GPUBindGroupLayout, bindings: GPUBufferBinding[]) {
  const entries = bindings.map((resource, binding) => ({ binding, resource }));
  return device.createBindGroup({ layout, entries });
}

/** A layout of buffers for a kernel, numbered as `buffers` is. */
export function groupLayout(device: GPUDevice, buffers: GPUBufferBindingLayout[]) {
  const visibility = GPUShaderStage.COMPUTE;
  const entries = buffers.map((buffer, binding) => ({ binding, visibility, buffer }));
  return device.createBindGroupLayout({ entries });
}

/** A kernel that copies one `vec4u` in each invocation, and so 4 KiB in each workgroup. */
export const VEC4_COPY = `
  @group(0) @binding(0) var<storage, read> source: array<vec4u>;
  @group(0) @binding(1) var<storage, read_write> destination: array<vec4u>;

  @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = id.y * 65536 + id.x;
    destination[index] = source[index];
  }`;
