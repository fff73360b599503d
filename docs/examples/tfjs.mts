// Shares buffers with tfjs, in both directions.
import * as tf from '@tensorflow/tfjs-core';
import { makeUnique, UniqueDevicePtr } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { registerTfjs } from './support/tfjs-backend.mjs';

using device = await openDevice();
await registerTfjs(device);

// Adopt. The default deleter would destroy a buffer of tfjs's pool: the tensor would stay counted,
// and once it was disposed, tfjs would hand the dead buffer to its next result.
function squares(values: number[]): UniqueDevicePtr<Float32Array> {
  const squared = tf.tidy(() => tf.square(values));
  const { buffer, tensorRef } = squared.dataToGPU();
  squared.dispose();
  const deleter = () => tensorRef.dispose();
  return UniqueDevicePtr.adopt(device, buffer!, Float32Array, { deleter, length: values.length });
}

// The second turn adopts a buffer that the pool has handed out again.
for (const values of [
  [1, 2],
  [3, 4],
]) {
  using owner = squares(values);
  console.log('The owner reads', (await owner.read()).join());
}
console.log('Tensors left:', tf.memory().numTensors);

// Lend. tfjs takes a buffer and ignores any offset, so lend only a whole owner from the device:
// never a view, nor an arena's memory. With `zeroCopy`, the tensor has to go before the owner.
using mine = makeUnique(device, Float32Array.of(5, 6));
const sum = tf.tidy(() => tf.sum(tf.tensor({ buffer: mine.buffer, zeroCopy: true }, [2])));
console.log('tfjs sums to', (await sum.data()).join());
sum.dispose();
console.log('The owner still reads', (await mine.read()).join());
