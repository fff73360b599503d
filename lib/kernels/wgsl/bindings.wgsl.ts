/**
 * How a kernel's source is bound. WebGPU checks usage per buffer, so a source in the destination's
 * buffer is bound for writing too, and one in the same window shares the destination's binding.
 */
export type SourceBinding = 'otherBuffer' | 'otherWindow' | 'sameWindow' | 'pattern';

export interface ShaderOptions {
  readonly source: SourceBinding;
  readonly immediates: boolean;
  readonly workgroupSize: number;
}

/** What every kernel starts with: `parameters`, `destination`, and `load` for the source. */
export function bindings(unit: 'u32' | 'vec4u', { source, immediates }: ShaderOptions): string {
  const access = { otherBuffer: 'read', otherWindow: 'read_write', sameWindow: '', pattern: '' };
  const pattern = unit === 'u32' ? 'parameters.pattern[index % 4]' : 'parameters.pattern';
  const bound = source === 'sameWindow' ? 'destination[index]' : 'source[index]';
  return /* wgsl */ `
${immediates ? 'requires immediate_address_space;' : ''}

struct Rows { start: u32, step: u32, width: u32, stride: u32 }

struct Parameters {
  pattern: vec4u,
  source: Rows,
  destination: Rows,
  sourceColumn: u32,
  destinationColumn: u32,
  count: u32,
  firstRange: u32,
}

${immediates ? 'var<immediate>' : '@group(1) @binding(0) var<uniform>'} parameters: Parameters;
@group(0) @binding(0) var<storage, read_write> destination: array<${unit}>;
${access[source] && `@group(0) @binding(1) var<storage, ${access[source]}> source: array<${unit}>;`}

fn load(index: u32) -> ${unit} {
  return ${source === 'pattern' ? pattern : bound};
}
`;
}

/**
 * Addresses in both layouts, and an entry point that calls `run` with an invocation's first task.
 * Its others follow `WORKGROUP_SIZE` apart.
 */
export function grid(tasksPerInvocation: number, { workgroupSize }: ShaderOptions): string {
  return /* wgsl */ `
const WORKGROUP_SIZE = ${workgroupSize}u;
const TASKS = ${tasksPerInvocation}u;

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
  run((group.y * groups.x + group.x) * WORKGROUP_SIZE * TASKS + local);
}
`;
}
