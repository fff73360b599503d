// Sends a file through the GPU and back. Usage: npm start [-- FILE]
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { copy, fill, makeUnique, synchronize } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { checkLeaks } from 'gpu-ptr/testing';

const ODD_OFFSET = 3;

const sha256 = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest('hex');
const print = (name: string, value: string) => console.log(name.padEnd(20), value);

async function roundTrip(device: GPUDevice, input: Uint8Array): Promise<Uint8Array> {
  const output = new Uint8Array(input.length);
  using data = makeUnique(device, Uint8Array, input.length, { label: 'data' });
  using spare = makeUnique(device, Uint8Array, ODD_OFFSET + input.length, { label: 'spare' });
  const steps = {
    upload: () => copy(input, data),
    'copy to offset 3': () => copy(data, spare.add(ODD_OFFSET)),
    'fill the original': () => fill(data, 0xff),
    'copy back': () => copy(spare.add(ODD_OFFSET), data),
    download: () => copy(data, output),
  };

  // The first pass compiles the kernels, and the second is timed.
  for (const timed of [false, true]) {
    output.fill(0);
    for (const [name, step] of Object.entries(steps)) {
      const start = performance.now();
      await step();
      await synchronize(device);
      const rate = input.length / (performance.now() - start) / 1e6;
      if (timed) print(name, `${rate.toFixed(2)} GB/s`);
    }
  }
  return output;
}

async function main(path: string): Promise<void> {
  const input = await readFile(path).catch((error: Error) => {
    throw new Error(`Cannot read ${path}. ${error.message}`);
  });
  const maxBufferSize = Math.max(input.length + 8, 2 ** 28);
  using device = await openDevice({ requiredLimits: { maxBufferSize } });
  print('adapter', `${device.adapterInfo.device} (${device.adapterInfo.description})`);
  print('file', `${path}, ${input.length.toLocaleString('en-US')} bytes`);

  const output = await checkLeaks(() => roundTrip(device, input), { device });
  const [before, after] = [sha256(input), sha256(output)];
  print('SHA-256 in', before);
  print('SHA-256 out', after);
  if (before !== after) throw new Error('The sums differ.');
  console.log('The sums match, and every buffer was freed.');
}

// npm runs scripts in the package's folder, and says in INIT_CWD where it was called.
const file = process.argv[2] ?? createRequire(import.meta.url).resolve('typescript');
await main(resolve(process.env.INIT_CWD ?? '', file)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
