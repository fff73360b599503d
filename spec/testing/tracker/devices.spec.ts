// A program stops allocating once its device is lost, so a check that passed then would mean nothing.
// No device is opened for the whole file, since that would be one that still works.
import { openDevice } from 'gpu-ptr/node';
import { checkAllocationFailures, checkGrowth, checkLeaks } from 'gpu-ptr/testing';
import { checkChurn, sanitize } from 'gpu-ptr/testing';
import { requireAdapter } from '../../../lib/node/adapter.js';

const LOST = { code: 'device-lost', message: expect.stringContaining('"The driver crashed."') };

/** Opens a real device, which says that it was lost once `lose` is called. */
async function fragileDevice(reason = 'unknown', open: () => Promise<any> = openDevice) {
  (await openDevice()).dispose();
  let lose: () => void;
  const lost = new Promise((resolve) => {
    lose = () => resolve({ reason, message: 'The driver crashed.' });
  });
  const { requestDevice } = GPUAdapter.prototype;
  const spy = jest
    .spyOn(GPUAdapter.prototype, 'requestDevice')
    .mockImplementation(async function (descriptor) {
      return Object.defineProperty(await requestDevice.call(this, descriptor), 'lost', {
        value: lost,
      });
    });
  const device = await open().finally(() => spy.mockRestore());
  return Object.assign(device, { lose });
}

/** A check is not told of it, as of none in a page. */
async function unannouncedDevice() {
  return (await requireAdapter('a test', {})).adapter.requestDevice();
}

/** Chromium gives the reason `destroyed` for some devices that it lost by itself. */
function asInChromium() {
  Object.assign(globalThis, { NavigatorUAData: class {} });
  return { [Symbol.dispose]: () => Reflect.deleteProperty(globalThis, 'NavigatorUAData') };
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

    test.each<[string, (device: GPUDevice) => unknown]>([
      ['allocates', (device) => device.createBuffer({ size: 4, usage: 8 }).destroy()],
      ['only encodes', (device) => device.createCommandEncoder()],
    ])('rejects if the program %s on a lost device, although another works', async (_, use) => {
      using _other = await openDevice();
      using device = await fragileDevice();
      device.lose();
      await check(() => {});
      await expect(check(() => use(device))).rejects.toMatchObject(LOST);
    });

    test.each(['unknown', 'destroyed'])(
      'finds a device that was lost before (%s) by an encoder, although it is destroyed at once',
      async (reason) => {
        using _other = await openDevice();
        using _chromium = asInChromium();
        const device = await fragileDevice(reason, unannouncedDevice);
        device.lose();
        const body = () => (device.createCommandEncoder(), device.destroy());
        await expect(check(body)).rejects.toMatchObject(LOST);
      },
    );

    test('rejects, with its label, for a device that turns out lost after destroy()', async () => {
      const device = await fragileDevice('unknown', () => openDevice({ label: 'main' }));
      const body = async () => (device.destroy(), await null, device.lose());
      const message = expect.stringMatching(/^The device "main" was lost/);
      await expect(check(body)).rejects.toMatchObject({ code: 'device-lost', message });
    });

    test('in Chromium, rejects for a destroyed device whose destroy() it did not see', async () => {
      using _chromium = asInChromium();
      using device = await fragileDevice('destroyed');
      const unseen = { code: 'device-lost', message: expect.stringContaining('destroy()') };
      await expect(check(async () => device.lose())).rejects.toMatchObject(unseen);
      await expect(check(() => {}, { device })).rejects.toMatchObject(unseen);
    });

    test('elsewhere, passes a device that was destroyed before it', async () => {
      const device = await openDevice();
      device.destroy();
      const body = jest.fn();
      await check(body, { device });
      expect(body).toHaveBeenCalled();
    });

    test.each([false, true])('passes a destroy() that it sees (Chromium: %p)', async (isIt) => {
      using _chromium = isIt ? asInChromium() : null;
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
