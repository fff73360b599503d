// That a canvas works under the default options is tried in spec/package/playwright.trial.ts.
import { launchOptions } from 'gpu-ptr/playwright';

test('the options force software unless they are asked for the GPU', () => {
  const forcesSoftware = ({ args }) => args.some((flag) => flag.includes('swiftshader'));
  expect([launchOptions(), launchOptions({ gpu: true })].map(forcesSoftware)).toEqual([
    true,
    false,
  ]);
  expect(() => launchOptions({ gpu: 'yes' as never })).toThrow('gpu');
});
