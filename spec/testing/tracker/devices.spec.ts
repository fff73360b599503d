// A program stops allocating once its device is lost, so a check that passed then would mean nothing.
// No device is opened for the whole file, since that would be one that still works.
import { openDevice } from 'gpu-ptr/node';
import { checkAllocationFailures, checkGrowth, checkLeaks } from 'gpu-ptr/testing';
import { checkChurn, sanitize } from 'gpu-ptr/testing';

const LOST = { code: 'device-lost', message: expect.stringContaining('"The driver crashed."') };

/** Opens a real device, which says that it was lost once `lose` is called. */
async function fragileDevice() {
  (await openDevice()).dispose();
  let lose: () => void;
  const lost = new Promise((resolve) => {
    lose = () => resolve({ reason: 'unknown', message: 'The driver crashed.' });
  });
  const { requestDevice } = GPUAdapter.prototype;
  const spy = jest
    .spyOn(GPUAdapter.prototype, 'requestDevice')
    .mockImplementation(async function () {
      return Object.defineProperty(await requestDevice.call(this), 'lost', { value: lost });
    });
  const device = await openDevice().finally(() => spy.mockRestore());
  return Object.assign(device, { lose });
}

describe.each([checkLeaks, checkGrowth, checkAllocationFailures, sanitize, checkChurn])(
  '%p',
  (check: any) => {
    test('rejects if a device is lost meanwhile, although another works', async () => {
      using _other = await openDevice();
      using device = await fragileDevice();
      await expect(check(async () => device.lose())).rejects.toMatchObject(LOST);
    });

    test('rejects if the only device was lost before, until another takes its place', async () => {
      using device = await fragileDevice();
      device.lose();
      await expect(check(() => {})).rejects.toMatchObject(LOST);
      using _successor = await openDevice();
      await check(() => {});
      await expect(check(() => {}, { device })).rejects.toMatchObject(LOST);
    });

    test('passes a device that the program destroys', async () => {
      using _other = await openDevice();
      const body = async () => {
        const device = await openDevice();
        device.destroy();
        expect((await device.lost).reason).toBe('destroyed');
      };
      await check(body, check === checkGrowth ? { warmUp: 0, runs: 1 } : {});
    });
  },
);
