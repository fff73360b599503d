// Lists and loads a safetensors file. With no file it writes a small model, and decodes with it too.
// Usage: npx tsx docs/examples/model/main.mts [FILE]
import { createReadStream } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { attach, LimitResource, PoolResource } from 'gpu-ptr';
import { installGpu } from 'gpu-ptr/node';
import { checkLeaks } from 'gpu-ptr/testing';
import { decode } from './decoder.mjs';
import { decoderOnCpu } from './on-cpu.mjs';
import { loadTensors, type Tensor } from './safetensors.mjs';
import { sampleFile } from './sample.mjs';

const TOKENS = 40;
/** For the keys, the values and the temporaries. Doubling each vector would need 64 KiB. */
const BUDGET = 60 * 1024;

/** Names come from the file, so a terminal must not take any of their characters for a command. */
const printable = (text: string) =>
  text.replace(/\p{C}/gu, (character) => `\\u{${character.codePointAt(0)!.toString(16)}}`);

async function load(device: GPUDevice, path: string) {
  return await loadTensors(createReadStream(path), device).catch((error: Error) => {
    throw new Error(`Cannot load ${path} as safetensors. ${error.message}`);
  });
}

async function list(tensors: Tensor[]): Promise<void> {
  for (const { name, dtype, shape, values } of tensors) {
    const first = await values?.subarray(0, Math.min(values.length, 3)).read();
    const type = `${dtype}[${shape.join(', ')}]`;
    console.log(
      printable(`${name.padEnd(16)} ${type.padEnd(16)} ${first?.join(' ') ?? 'not loaded'}`),
    );
  }
}

async function decodeSample(device: GPUDevice, tensors: Tensor[]): Promise<void> {
  using attachment = attach(device);
  using budget = new LimitResource(device, { maxBytes: BUDGET });
  using pool = new PoolResource(budget);
  const weights = new Map(tensors.map(({ name, values }) => [name, values!]));

  const [onCpu, tokens] = [decoderOnCpu(), [0]];
  let difference = 0;
  for await (const { token, logits } of decode((name) => weights.get(name)!, pool, TOKENS)) {
    const expected = onCpu(tokens.at(-1)!);
    difference = Math.max(difference, ...expected.map((each, i) => Math.abs(each - logits[i])));
    tokens.push(token);
  }
  console.log(`\nTokens: ${tokens.join(' ')}`);
  console.log(`Memory: ${budget.stats.peakBytes} bytes at the peak, of a budget of ${BUDGET}.`);
  if (!(difference < 1e-3)) throw new Error(`The logits differ from the CPU's by ${difference}.`);
  console.log(`The logits match the CPU's to within ${difference.toExponential(1)}.`);
}

async function run(device: GPUDevice, file: string | undefined): Promise<void> {
  if (file !== undefined) {
    using tensors = await load(device, file);
    return await list(tensors);
  }
  const folder = await mkdtemp(join(tmpdir(), 'gpu-ptr-'));
  await using cleanUp = { [Symbol.asyncDispose]: () => rm(folder, { recursive: true }) };
  const path = join(folder, 'sample.safetensors');
  await writeFile(path, sampleFile());
  using tensors = await load(device, path);
  await list(tensors);
  await decodeSample(device, tensors);
}

// A real model's embedding may be larger than WebGPU's default limit for a buffer.
using gpu = await installGpu();
const adapter = (await navigator.gpu.requestAdapter())!;
const { maxBufferSize } = adapter.limits;
const device = await adapter.requestDevice({ requiredLimits: { maxBufferSize } });
const report = (error: Error) => {
  console.error(printable(error.message));
  process.exitCode = 1;
};
await checkLeaks(() => run(device, process.argv[2]).catch(report), { device });
device.destroy();
