// The operators of a small transformer. Each gives a new owner, and leaves freeing it to its caller.
import { dispatch, makeUnique, type DevicePtr, type MemoryResource } from 'gpu-ptr';

export type Floats = DevicePtr<Float32Array>;

export function operators(memory: MemoryResource) {
  const { device } = memory;

  /** `body` is WGSL that gives element `i` of the result from the arrays that `inputs` names. */
  function operator(
    label: string,
    inputs: string[],
    body: string,
    lengthOf = (...all: Floats[]) => all[0].length,
  ) {
    const declare = (name: string, at: number) =>
      `@group(0) @binding(${at + 1}) var<storage> ${name}: array<f32>;`;
    const code = /* wgsl */ `
      @group(0) @binding(0) var<storage, read_write> result: array<f32>;
      ${inputs.map(declare).join('\n')}
      fn element(i: u32) -> f32 { ${body} }
      @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&result) { result[id.x] = element(id.x); }
      }`;
    const module = device.createShaderModule({ code });
    const pipeline = device.createComputePipeline({ label, layout: 'auto', compute: { module } });

    return (...all: Floats[]) => {
      const length = lengthOf(...all);
      using result = makeUnique(memory, Float32Array, length, { label, uninitialized: true });
      dispatch(device, pipeline, [result, ...all], Math.ceil(length / 64));
      return result.move();
    };
  }

  return {
    add: operator('add', ['a', 'b'], 'return a[i] + b[i];'),
    relu: operator('relu', ['x'], 'return max(x[i], 0);'),
    norm: operator(
      'norm',
      ['x'],
      `let width = arrayLength(&x);
      var squares = 0.0;
      for (var j = 0u; j < width; j++) { squares += x[j] * x[j]; }
      return x[i] / sqrt(squares / f32(width) + 1e-6);`,
    ),
    matmul: operator(
      'matmul',
      ['matrix', 'x'],
      `let width = arrayLength(&x);
      var sum = 0.0;
      for (var j = 0u; j < width; j++) { sum += matrix[i * width + j] * x[j]; }
      return sum;`,
      (matrix, x) => matrix.length / x.length,
    ),
    // A vector is bound as its present elements, so `arrayLength` counts the tokens so far.
    attend: operator(
      'attend',
      ['query', 'keys', 'values'],
      `let width = arrayLength(&query);
      var sum = 0.0;
      var total = 0.0;
      for (var row = 0u; row < arrayLength(&keys); row += width) {
        var score = 0.0;
        for (var j = 0u; j < width; j++) { score += query[j] * keys[row + j]; }
        let weight = exp(score / sqrt(f32(width)));
        sum += weight * values[row + i];
        total += weight;
      }
      return sum / total;`,
    ),
  };
}
