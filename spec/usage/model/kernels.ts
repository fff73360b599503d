const [FRAGMENT, COMPUTE, RENDER_ATTACHMENT] = [2, 4, 16];

/** What each kernel makes of a word of its input. */
export const step = (word: number) => (Math.imul(word, 3) + 1) >>> 0;

/** One kernel from two words to two others, as a compute pipeline and as a draw. */
export function kernelsOf(device: GPUDevice) {
  const module = device.createShaderModule({
    code: `
      @group(0) @binding(0) var<storage, read> input: vec2u;
      @group(0) @binding(1) var<storage, read_write> output: vec2u;
      @compute @workgroup_size(1) fn compute() { output = input * 3 + 1; }
      @vertex fn vertex() -> @builtin(position) vec4f { return vec4f(0, 0, 0, 1); }
      @fragment fn fragment() -> @location(0) u32 { output = input * 3 + 1; return 0; }`,
  });
  const format = 'r32uint' as const;
  const target = device.createTexture({ size: [1], format, usage: RENDER_ATTACHMENT });
  const view = target.createView();

  function variant(hasDynamicOffset: boolean) {
    const visibility = FRAGMENT | COMPUTE;
    const groupLayout = device.createBindGroupLayout({
      entries: [
        { binding: 0, visibility, buffer: { type: 'read-only-storage', hasDynamicOffset } },
        { binding: 1, visibility, buffer: { type: 'storage' } },
      ],
    });
    const layout = device.createPipelineLayout({ bindGroupLayouts: [groupLayout] });
    return {
      groupLayout,
      layout,
      pipeline: device.createComputePipeline({ layout, compute: { module } }),
    };
  }

  const [plain, dynamic] = [variant(false), variant(true)];
  const drawing = device.createRenderPipeline({
    layout: plain.layout,
    vertex: { module },
    fragment: { module, targets: [{ format }] },
    primitive: { topology: 'point-list' },
  });
  return {
    plain,
    dynamic,
    run(encoder: GPUCommandEncoder, group: GPUBindGroup, offset?: number) {
      const pass = encoder.beginComputePass();
      try {
        pass.setPipeline((offset === undefined ? plain : dynamic).pipeline);
        pass.setBindGroup(0, group, offset === undefined ? [] : [offset]);
        pass.dispatchWorkgroups(1);
      } finally {
        pass.end();
      }
    },
    bundle(group: GPUBindGroup) {
      const encoder = device.createRenderBundleEncoder({ colorFormats: [format] });
      encoder.setPipeline(drawing);
      encoder.setBindGroup(0, group);
      encoder.draw(1);
      return encoder.finish();
    },
    execute(encoder: GPUCommandEncoder, bundle: GPURenderBundle) {
      const colorAttachments = [{ view, loadOp: 'clear', storeOp: 'store' } as const];
      const pass = encoder.beginRenderPass({ colorAttachments });
      try {
        pass.executeBundles([bundle]);
      } finally {
        pass.end();
      }
    },
    [Symbol.dispose]: () => target.destroy(),
  };
}

export type Kernels = ReturnType<typeof kernelsOf>;
