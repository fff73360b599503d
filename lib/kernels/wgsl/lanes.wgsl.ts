import { bindings, grid, type ShaderOptions } from './bindings.wgsl.js';

/** Writes whole 16-byte lanes. A misaligned source is read as two lanes and funnel-shifted. */
export function lanesShader(options: ShaderOptions): string {
  return /* wgsl */ `
${bindings('vec4u', options)}
${grid(1, options)}

fn shifted(a: vec4u, b: vec4u, bytes: u32) -> vec4u {
  var low = a;
  var next = b.x;
  switch bytes / 4 {
    case 1 { low = vec4u(a.yzw, b.x); next = b.y; }
    case 2 { low = vec4u(a.zw, b.xy); next = b.z; }
    case 3 { low = vec4u(a.w, b.xyz); next = b.w; }
    default {}
  }
  let bits = bytes % 4 * 8;
  // Two steps, because a shift by 32 would be a shift by 0.
  return (low >> vec4u(bits)) | ((vec4u(low.yzw, next) << vec4u(1)) << vec4u(31 - bits));
}

fn run(index: u32) {
  if index >= parameters.count { return; }
  let lane = sourceAddress(index) / 16;
  let shift = parameters.source.start % 16;
  if shift == 0 {
    destination[destinationAddress(index) / 16] = load(lane);
  } else {
    destination[destinationAddress(index) / 16] = shifted(load(lane), load(lane + 1), shift);
  }
}
`;
}
