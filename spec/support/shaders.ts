/** Binds `resource` to a pipeline that doubles each word, and gives what encodes one dispatch. */
export function doubler(device: GPUDevice, resource: GPUBufferBinding) {
  const code = `
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @compute @workgroup_size(1) fn main() {
      for (var i = 0u; i < arrayLength(&words); i++) { words[i] *= 2; }
    }`;
  const module = device.createShaderModule({ code });
  const pipeline = device.createComputePipeline({ layout: 'auto', compute: { module } });
  const layout = pipeline.getBindGroupLayout(0);
  const group = device.createBindGroup({ layout, entries: [{ binding: 0, resource }] });
  return dispatcher(pipeline, group);
}

// Apart, so that its closure cannot see the resource.
function dispatcher(pipeline: GPUComputePipeline, group: GPUBindGroup) {
  return (encoder: GPUCommandEncoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(1);
    pass.end();
  };
}

export function submit(device: GPUDevice, encode: (encoder: GPUCommandEncoder) => void) {
  const encoder = device.createCommandEncoder();
  encode(encoder);
  device.queue.submit([encoder.finish()]);
}
