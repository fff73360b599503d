// What the shaders of all copy kernels share: their bindings, their parameters and their entry point.
// A fill is a copy too, from a source that gives the same 16 bytes at every address.

import { WORD } from '../core/alignment.js';
import type { Layout } from '../core/layout.js';
import type { Limits } from '../device/limits.js';
import type { BindingType, Shader } from './pipelines.js';

/**
 * How the source is bound. WebGPU checks usage per buffer, so a source in the destination's buffer is
 * bound for writing too, and one in the same window shares the destination's binding.
 */
export type SourceBinding = 'otherBuffer' | 'otherWindow' | 'sameWindow' | 'pattern';

const OPERANDS: Record<SourceBinding, BindingType[]> = {
  otherBuffer: ['storage', 'read-only-storage'],
  otherWindow: ['storage', 'storage'],
  sameWindow: ['storage'],
  pattern: ['storage'],
};

export const PARAMETER_WORDS = 16;
export const PARAMETER_BYTES = PARAMETER_WORDS * WORD;
/** `Parameters` starts with the pattern, and the words from `layoutParameters` follow. */
export const PATTERN_WORDS = 4;

/** Whether parameters go straight into the pass. Otherwise they are read from a uniform buffer. */
export function hasImmediates({ maxImmediateSize }: Limits): boolean {
  return maxImmediateSize >= PARAMETER_BYTES;
}

/** A row may start before its window. That address wraps at 2^32, and the shader's sums wrap back. */
export function layoutParameters(from: Layout, to: Layout, windowSize: number): number[] {
  const start = ({ byteOffset, column, step }: Layout): number =>
    (byteOffset % windowSize) - column * step;
  // prettier-ignore
  return [
    start(from), from.step, from.width, from.rowStride,
    start(to), to.step, to.width, to.rowStride,
    from.column, to.column, to.length,
  ];
}

/** A kernel's WGSL, from which a shader is made for each way of binding the source. */
export class CopyShader {
  readonly #variants: Partial<Record<SourceBinding, Shader>> = {};

  /** `body` defines `run(invocation: u32)`. It loads and stores values of the type `unit`. */
  constructor(
    readonly name: string,
    readonly unit: 'u32' | 'vec4u',
    readonly body: () => string,
    /** Whether it is written for one shape of copy, of which there is no end. */
    readonly specialized = false,
  ) {}

  variant(source: SourceBinding): Shader {
    return (this.#variants[source] ??= {
      name: `${this.name}, ${source}`,
      specialized: this.specialized,
      describe: (limits) => ({
        code: prelude(this.unit, source, limits) + this.body(),
        groups: hasImmediates(limits) ? [OPERANDS[source]] : [OPERANDS[source], ['uniform']],
        immediateSize: hasImmediates(limits) ? PARAMETER_BYTES : 0,
      }),
    });
  }
}

function prelude(unit: 'u32' | 'vec4u', source: SourceBinding, limits: Limits): string {
  const immediates = hasImmediates(limits);
  const access = { otherBuffer: 'read', otherWindow: 'read_write', sameWindow: '', pattern: '' };
  const pattern = unit === 'u32' ? 'parameters.pattern[index % 4]' : 'parameters.pattern';
  const bound = source === 'sameWindow' ? 'destination[index]' : 'source[index]';
  return /* wgsl */ `
${immediates ? 'requires immediate_address_space;' : ''}

const WORKGROUP_SIZE = ${limits.workgroupSize}u;

// The width counts elements, and is 0 for one endless row. The rest count bytes.
struct Rows { start: u32, step: u32, width: u32, stride: u32 }

struct Parameters {
  pattern: vec4u,
  source: Rows,
  destination: Rows,
  // How far into its row the first element is.
  sourceColumn: u32,
  destinationColumn: u32,
  count: u32,
}

${immediates ? 'var<immediate>' : '@group(1) @binding(0) var<uniform>'} parameters: Parameters;
@group(0) @binding(0) var<storage, read_write> destination: array<${unit}>;
${access[source] && `@group(0) @binding(1) var<storage, ${access[source]}> source: array<${unit}>;`}

fn load(index: u32) -> ${unit} {
  return ${source === 'pattern' ? pattern : bound};
}

fn addressIn(rows: Rows, place: u32) -> u32 {
  if rows.width == 0 { return rows.start + place * rows.step; }
  let row = place / rows.width;
  return rows.start + row * rows.stride + (place - row * rows.width) * rows.step;
}

fn sourceAddress(index: u32) -> u32 {
  return addressIn(parameters.source, parameters.sourceColumn + index);
}

fn destinationAddress(index: u32) -> u32 {
  return addressIn(parameters.destination, parameters.destinationColumn + index);
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) local: u32,
) {
  run((group.y * groups.x + group.x) * WORKGROUP_SIZE + local);
}
`;
}
