// The ways to issue a frame of `count` small operations. Each gives a contender's `run`, and each
// ends in a submit, as a real frame does. Without that, the frames of one round could merge.
import { Batch, type ExecutionPolicy, recordInto } from 'gpu-ptr';
import { submit } from './by-hand.mjs';

/** Does the operation with the given index. */
export type Step = (index: number, policy?: ExecutionPolicy) => unknown;

export const inBatch = (device: GPUDevice, count: number, step: Step) => () => {
  using batch = new Batch(device);
  for (let index = 0; index < count; index++) step(index, batch);
};

export const byRecordInto = (device: GPUDevice, count: number, step: Step) => () => {
  const encoder = device.createCommandEncoder();
  using policy = recordInto(device, encoder);
  for (let index = 0; index < count; index++) step(index, policy);
  device.queue.submit([encoder.finish()]);
};

/** For calls that go to the queue: `writeBuffer`, and the library's with no policy. */
export const onQueue = (device: GPUDevice, count: number, step: Step) => () => {
  for (let index = 0; index < count; index++) step(index);
  device.queue.submit([]);
};

export const inOneEncoder =
  (device: GPUDevice, count: number, step: (index: number, encoder: GPUCommandEncoder) => void) =>
  () =>
    submit(device, (encoder) => {
      for (let index = 0; index < count; index++) step(index, encoder);
    });
