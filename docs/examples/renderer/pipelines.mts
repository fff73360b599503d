// The renderer's shaders. This is plain WebGPU.
import { TILE, VERTEX_FLOATS } from './world.mjs';

export const FORMAT = 'rgba8unorm';

const TERRAIN = /* wgsl */ `
  struct Camera { corner: vec2f, size: vec2f }
  struct Varyings { @builtin(position) pixel: vec4f, @location(0) @interpolate(flat) light: f32 }

  @group(0) @binding(0) var<uniform> camera: Camera;
  @group(0) @binding(1) var ground: texture_2d<f32>;

  @vertex fn place(@location(0) vertex: vec3f) -> Varyings {
    let onScreen = (vertex.xy - camera.corner) / camera.size;
    return Varyings(vec4f(2 * onScreen.x - 1, 1 - 2 * onScreen.y, 0, 1), vertex.z);
  }

  @fragment fn shade(in: Varyings) -> @location(0) vec4f {
    let texel = vec2i(floor(camera.corner + in.pixel.xy)) & vec2(${TILE - 1});
    return vec4f(textureLoad(ground, texel, 0).rgb * in.light, 1);
  }`;

const EFFECT = /* wgsl */ `
  struct Effect { blur: vec2f, vignette: f32, gain: f32 }

  @group(0) @binding(0) var<uniform> effect: Effect;
  @group(0) @binding(1) var image: texture_2d<f32>;

  @vertex fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner & 1) * 4 - 1, f32(corner & 2) * 2 - 1, 0, 1);
  }

  @fragment fn shade(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let size = vec2f(textureDimensions(image));
    let fromCentre = 2 * pixel.xy / size - 1;
    var sum = vec3f();
    for (var tap = -1.0; tap <= 1; tap += 1) {
      let at = pixel.xy + tap * effect.blur * fromCentre.y * fromCentre.y;
      sum += textureLoad(image, vec2u(clamp(at, vec2f(), size - 1)), 0).rgb;
    }
    return vec4f(sum / 3 * (effect.gain - effect.vignette * dot(fromCentre, fromCentre)), 1);
  }`;

/** One pass each: a blur that grows towards the top and the bottom, and then darker corners. */
export const EFFECTS = [
  Float32Array.of(3, 0, 0, 1),
  Float32Array.of(0, 3, 0, 1),
  Float32Array.of(1, 1, 0, 1),
  Float32Array.of(0, 0, 0.25, 1.05),
];

export function createPipelines(device: GPUDevice) {
  function create(code: string, buffers: GPUVertexBufferLayout[]) {
    const module = device.createShaderModule({ code });
    const fragment = { module, targets: [{ format: FORMAT } as const] };
    return device.createRenderPipeline({ layout: 'auto', vertex: { module, buffers }, fragment });
  }
  const attributes = [{ shaderLocation: 0, offset: 0, format: 'float32x3' } as const];
  return {
    terrain: create(TERRAIN, [{ arrayStride: 4 * VERTEX_FLOATS, attributes }]),
    effect: create(EFFECT, []),
  };
}

/** Begins a pass that replaces all of a target. */
export function beginPass(encoder: GPUCommandEncoder, view: GPUTextureView) {
  const clearValue = [0.04, 0.06, 0.12, 1];
  return encoder.beginRenderPass({
    colorAttachments: [{ view, clearValue, loadOp: 'clear', storeOp: 'store' }],
  });
}
