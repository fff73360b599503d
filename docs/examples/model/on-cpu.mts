// The same decoder in plain JavaScript, on the values that the sample's file was written from.
import { LAYERS, SAMPLE, WIDTH } from './sample.mjs';

const dot = (a: number[], b: ArrayLike<number>) => a.reduce((sum, each, i) => sum + each * b[i], 0);
const add = (a: number[], b: number[]) => a.map((each, i) => each + b[i]);
const relu = (x: number[]) => x.map((each) => Math.max(each, 0));
const norm = (x: number[]) => x.map((each) => each / Math.sqrt(dot(x, x) / x.length + 1e-6));

function matmul(name: string, x: number[]): number[] {
  const { shape, values } = SAMPLE.get(name)!;
  return Array.from({ length: shape[0] }, (_, row) => dot(x, values.subarray(row * x.length)));
}

function attend(query: number[], keys: number[][], values: number[][]): number[] {
  const weights = keys.map((key) => Math.exp(dot(query, key) / Math.sqrt(WIDTH)));
  const total = weights.reduce((sum, each) => sum + each);
  return query.map(
    (_, i) =>
      dot(
        weights,
        values.map((value) => value[i]),
      ) / total,
  );
}

/** Gives a function that takes the next token, and gives the logits after it. */
export function decoderOnCpu(): (token: number) => number[] {
  const cache = LAYERS.map((name) => ({ name, keys: [] as number[][], values: [] as number[][] }));
  return (token) => {
    let x = [...SAMPLE.get('embedding')!.values.subarray(token * WIDTH, (token + 1) * WIDTH)];
    for (const { name, keys, values } of cache) {
      const input = norm(x);
      keys.push(matmul(`${name}.key`, input));
      values.push(matmul(`${name}.value`, input));
      x = add(x, matmul(`${name}.output`, attend(matmul(`${name}.query`, input), keys, values)));
      x = add(x, matmul(`${name}.down`, relu(matmul(`${name}.up`, norm(x)))));
    }
    return matmul('head', norm(x));
  };
}
