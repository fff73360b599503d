// A transformer's decoder. No temporary has a name, and the cache of keys and values grows by itself.
import { DeviceVector, tidy, type MemoryResource } from 'gpu-ptr';
import { operators, type Floats } from './operators.mjs';
import { LAYERS, WIDTH } from './sample.mjs';

/** Starts from token 0, and yields the likeliest next token with the logits that chose it. */
export async function* decode(
  weight: (name: string) => Floats,
  memory: MemoryResource,
  count: number,
) {
  const { add, relu, norm, matmul, attend } = operators(memory);
  const cache = LAYERS.map((name) => ({
    name,
    keys: new DeviceVector(memory, Float32Array, { label: `${name} keys` }),
    values: new DeviceVector(memory, Float32Array, { label: `${name} values` }),
  }));

  function layer(x: Floats, { name, keys, values }: (typeof cache)[number]): Floats {
    const project = (matrix: string, input: Floats) => matmul(weight(`${name}.${matrix}`), input);
    const input = norm(x);
    keys.append(project('key', input));
    values.append(project('value', input));
    const y = add(x, project('output', attend(project('query', input), keys, values)));
    return add(y, project('down', relu(project('up', norm(y)))));
  }

  try {
    for (let step = 0, token = 0; step < count; step++) {
      using result = tidy(() => {
        let x = weight('embedding').subarray(token * WIDTH, (token + 1) * WIDTH);
        for (const each of cache) x = tidy(() => layer(x, each));
        return matmul(weight('head'), norm(x));
      });
      const logits = await result.read();
      token = logits.indexOf(Math.max(...logits));
      yield { token, logits };
    }
  } finally {
    for (const { keys, values } of cache) [keys, values].forEach((vector) => vector.dispose());
  }
}
