import { readBuffer } from '../conformance/sweep/raw.js';
import { submit } from './shaders.js';

const WIDTH = 16;
const [FRAGMENT, COPY_SRC, COPY_DST, RENDER_ATTACHMENT] = [2, 4, 8, 16];

/** A row of pixels. `draw(1, 1, n)` adds nothing to the others, and sets pixel n to its uniform. */
export function pixelRow(device: GPUDevice, { hasDynamicOffset = false } = {}) {
  const module = device.createShaderModule({
    code: `
      @group(0) @binding(0) var<uniform> value: u32;
      @vertex fn vertex(@builtin(vertex_index) pixel: u32) -> @builtin(position) vec4f {
        return vec4f((f32(pixel) + 0.5) / ${WIDTH / 2} - 1, 0, 0, 1);
      }
      @fragment fn fragment() -> @location(0) u32 { return value; }`,
  });
  const layout = device.createBindGroupLayout({
    entries: [{ binding: 0, visibility: FRAGMENT, buffer: { hasDynamicOffset } }],
  });
  const format = 'r32uint' as const;
  const pipeline = device.createRenderPipeline({
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    vertex: { module },
    fragment: { module, targets: [{ format }] },
    primitive: { topology: 'point-list' },
  });
  const texture = device.createTexture({ size: [WIDTH], format, usage: RENDER_ATTACHMENT | 1 });
  const view = texture.createView();
  const bundleDescriptor = { colorFormats: [format] };

  function draw(encoder: GPURenderCommandsMixin & GPUBindingCommandsMixin, pixel, group, offsets?) {
    encoder.setPipeline(pipeline);
    encoder.setBindGroup(0, group, offsets ?? []);
    encoder.draw(1, 1, pixel);
  }

  function pass(encoder: GPUCommandEncoder, record: (pass: GPURenderPassEncoder) => void) {
    const colorAttachments = [{ view, loadOp: 'load', storeOp: 'store' } as const];
    const open = encoder.beginRenderPass({ colorAttachments });
    try {
      record(open);
    } finally {
      open.end();
    }
  }

  return {
    layout,
    pipeline,
    bundleDescriptor,
    draw,
    pass,
    frame: (record: (pass: GPURenderPassEncoder) => void) =>
      submit(device, (encoder) => pass(encoder, record)),
    bundle(record: (encoder: GPURenderBundleEncoder) => void, label = '') {
      const encoder = device.createRenderBundleEncoder({ ...bundleDescriptor, label });
      record(encoder);
      return encoder.finish();
    },
    /** The first pixels, read by plain WebGPU. */
    async pixels(count: number) {
      const buffer = device.createBuffer({ size: 4 * WIDTH, usage: COPY_SRC | COPY_DST });
      submit(device, (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer }, [WIDTH]));
      const bytes = await readBuffer(device, buffer, 0, 4 * count);
      buffer.destroy();
      return [...new Uint32Array(bytes.buffer)];
    },
    [Symbol.dispose]: () => texture.destroy(),
  };
}

/** A pipeline that adds the first word at binding 0 to that at binding 1, with a layout that says so. */
export function adder(device: GPUDevice, { hasDynamicOffset = false, label = 'add' } = {}) {
  const module = device.createShaderModule({
    code: `
      @group(0) @binding(0) var<storage, read> term: u32;
      @group(0) @binding(1) var<storage, read_write> sum: u32;
      @compute @workgroup_size(1) fn main() { sum += term; }`,
  });
  const layout = device.createBindGroupLayout({
    entries: [
      { binding: 0, visibility: 4, buffer: { type: 'read-only-storage', hasDynamicOffset } },
      { binding: 1, visibility: 4, buffer: { type: 'storage' } },
    ],
  });
  const pipeline = device.createComputePipeline({
    label,
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module },
  });
  return {
    layout,
    pipeline,
    /** A group made by plain WebGPU, from pointers or bindings. */
    group(term, sum, groupLabel = '') {
      const entries = [term, sum].map((each, binding) => ({
        binding,
        resource: each.binding?.() ?? each,
      }));
      return device.createBindGroup({ label: groupLabel, layout, entries });
    },
    run(encoder: GPUCommandEncoder, group: GPUBindGroup, offsets: number[] = []) {
      const pass = encoder.beginComputePass();
      try {
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, group, offsets);
        pass.dispatchWorkgroups(1);
      } finally {
        pass.end();
      }
    },
  };
}
