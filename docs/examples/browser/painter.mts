import { bindGroup, type DevicePtr } from 'gpu-ptr';

const SHADER = /* wgsl */ `
  struct Dot { @builtin(position) position: vec4f, @location(0) speed: f32 }

  @group(0) @binding(0) var<storage, read> particles: array<vec4f>;

  @vertex fn place(@builtin(vertex_index) index: u32) -> Dot {
    return Dot(vec4f(particles[index].xy, 0, 1), length(particles[index].zw));
  }

  @fragment fn shade(dot: Dot) -> @location(0) vec4f {
    return mix(vec4f(0.2, 0.5, 1, 1), vec4f(1, 0.8, 0.4, 1), smoothstep(0.4, 0.65, dot.speed));
  }`;

/** Gives a function that draws particles on a canvas, one pixel each. */
export function painter(device: GPUDevice, canvas: HTMLCanvasElement) {
  const context = canvas.getContext('webgpu') as GPUCanvasContext;
  const format = navigator.gpu.getPreferredCanvasFormat();
  context.configure({ device, format });
  const module = device.createShaderModule({ code: SHADER });
  const pipeline = device.createRenderPipeline({
    layout: 'auto',
    vertex: { module },
    fragment: { module, targets: [{ format }] },
    primitive: { topology: 'point-list' },
  });

  return (particles: DevicePtr<Float32Array>): void => {
    const encoder = device.createCommandEncoder();
    const view = context.getCurrentTexture().createView();
    const pass = encoder.beginRenderPass({
      colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }],
    });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindGroup(device, pipeline, [particles]));
    pass.draw(particles.length / 4);
    pass.end();
    device.queue.submit([encoder.finish()]);
  };
}
