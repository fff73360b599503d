import { makeUnique, onError, synchronize } from 'gpu-ptr';
import { openDevice, type DisposableDevice } from 'gpu-ptr/node';

/** The file's device. A test fails if it leaves an error that WebGPU or `onError` reported. */
export let device: DisposableDevice;

/** What has reached `onError` during the test. A test that expects some takes them out. */
export const lateErrors: any[] = [];

/** Opens a device whose uncaptured errors fail the test. */
export async function strictDevice(options = {}) {
  const opened = await openDevice(options);
  opened.onuncapturederror = ({ error }) => void lateErrors.push(`uncaptured: ${error.message}`);
  return opened;
}

let listening;
let areExpected = false;

/** In a file where each test makes something fail, this requires late errors in place of none. */
export function expectLateErrors() {
  areExpected = true;
}

beforeAll(async () => {
  device = await strictDevice();
});

beforeEach(() => {
  listening = onError((error) => lateErrors.push(error));
});

afterEach(async () => {
  await synchronize(device).catch(() => {});
  listening.dispose();
  const errors = lateErrors.splice(0);
  if (areExpected) expect(errors).not.toEqual([]);
  expect(areExpected ? errors.filter((error) => !error.code) : errors).toEqual([]);
});

afterAll(() => device.dispose());

/** Matches a `GpuPtrError`. */
export function failure(code: string, message: RegExp | string = '') {
  return expect.objectContaining({
    name: 'GpuPtrError',
    code,
    message:
      typeof message === 'string'
        ? expect.stringContaining(message)
        : expect.stringMatching(message),
  });
}

export const valuesOf = async (pointer) => [...(await pointer.read())];

export const words = (...values) => makeUnique(device, Uint32Array.from(values));
