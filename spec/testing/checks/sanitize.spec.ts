import { makeUnique } from 'gpu-ptr';
import { checkChurn, sanitize, trackMemory } from 'gpu-ptr/testing';
import { script } from '../../support/child.js';
import { device, failure } from '../../support/device.js';
import { adder } from '../../support/drawing.js';
import { macrotask } from '../../support/gc.js';
import { submit } from '../../support/shaders.js';
import { enginesDevice, findingsOf, rawBuffer, rawTexture } from '../findings.js';

function overwrite(label: string, on: GPUDevice = device) {
  const [buffer, sink] = [rawBuffer(label, 4, on), rawBuffer('sink', 4, on)];
  submit(on, (encoder) => {
    on.queue.writeBuffer(buffer, 0, Uint32Array.of(1));
    encoder.copyBufferToBuffer(buffer, 0, sink, 0, 4);
    on.queue.writeBuffer(buffer, 0, Uint32Array.of(2));
    encoder.copyBufferToBuffer(buffer, 0, sink, 0, 4);
  });
}

const labelsOf = async (body, options?) =>
  (await findingsOf(body, options)).map(({ label }) => label);

test("it passes on a body's result and its error", async () => {
  expect(await sanitize(async () => 7)).toBe(7);
  await expect(sanitize(() => JSON.parse(''))).rejects.toThrow('JSON');
});

test('its report tells each story once, with the labels, the lines and the remedy', async () => {
  const error = await sanitize(() => ['a', 'b', 'a'].forEach((it) => overwrite(it))).catch(
    (is) => is,
  );
  const line = (event) =>
    `    ${event} at \\S+sanitize\\.spec\\.ts:\\d+:\\d+\n(      called from .*\n)+`;
  expect(error.message).toMatch(
    new RegExp(
      '^GPU memory was misused in 1 place.\n\n  overwritten, 3 times: the buffer "a", "b" was written again .*\n' +
        `${line('written')}${line('used')}${line('overwritten')}    made at (.*\n)+.*submit between the writes`,
    ),
  );
  expect(error.findings).toMatchObject([
    { label: 'a', count: 2 },
    { label: 'b', count: 1 },
  ]);
  expect(Object.keys(error)).not.toContain('findings');
});

test('a label cannot turn the direction of a report or drive a terminal', async () => {
  using tracker = trackMemory({ device });
  const { message } = await sanitize(() => overwrite('a\u202e\x1b[2J')).catch((is) => is);
  for (const report of [message, tracker.toHtml()]) {
    expect(report).toContain('a\\u202e\\u001b[2J');
    expect(report).not.toMatch(/[^\P{Cc}\n]|\p{Bidi_Control}/u);
  }
});

test('it says so if an error scope from outside swallows why a submit was refused', async () => {
  using other = await enginesDevice();
  const [live, dead] = [rawBuffer('live', 4, other), rawBuffer('dead', 4, other)];
  const { group, run } = adder(other);
  const sum = { buffer: rawBuffer('sum', 4, other) };
  const [right, wrong] = [live, dead].map((buffer) => group({ buffer }, sum));
  const adding = (older) => sanitize(() => submit(other, (encoder) => run(encoder, older)));
  dead.destroy();
  other.pushErrorScope('validation');
  await adding(right);
  await expect(adding(wrong)).rejects.toEqual(failure('usage', /error scope.*submitted at /s));
  expect((await other.popErrorScope()).message).toContain('destroyed');
});

test('ignore takes labels, patterns, frames and a function of the finding', async () => {
  const inEngine = () => overwrite('c');
  const body = () => [overwrite('a'), overwrite('b'), inEngine()];
  expect(await labelsOf(body, { ignore: ['a', /^b/] })).toEqual(['c']);
  expect(await labelsOf(body, { ignore: [{ frame: 'inEngine' }] })).toEqual(['a', 'b']);
  expect(
    await labelsOf(body, { ignore: ({ kind, label }) => kind === 'overwritten' && label > 'a' }),
  ).toEqual(['a']);
});

test('it watches every device and every task, unless it is given a device', async () => {
  using other = await enginesDevice();
  const body = () => [overwrite('here'), overwrite('there', other)];
  expect(await labelsOf(body, { device: other })).toEqual(['there']);
  const elsewhere = macrotask().then(body);
  const checks = [labelsOf(() => elsewhere), labelsOf(() => elsewhere, { device })];
  expect(await Promise.all(checks)).toEqual([['here', 'there'], ['here']]);
});

test.each([sanitize, checkChurn])('%p puts every method back', async (check) => {
  using other = await enginesDevice();
  const classes = [GPUDevice, GPUQueue, GPUBuffer, GPUTexture].map(({ prototype }) => prototype);
  const methods = () =>
    [other, other.queue, ...classes].map((it) =>
      Object.entries(Object.getOwnPropertyDescriptors(it)).map(([name, { value }]) => [
        name,
        value,
      ]),
    );
  const before = methods();
  await check(() => submit(other, () => {}));
  expect(methods()).toEqual(before);
});

test.each([sanitize, checkChurn])('%p refuses a wrong argument at the call', (check) => {
  expect(() => check(7 as any)).toThrow(failure('usage', 'function'));
  for (const options of [{ device: {} }, { ignore: 'a' }]) {
    expect(() => check(() => {}, options as any)).toThrow(failure('usage'));
  }
});

test("a tracker's report has the findings, the churn and what was never used, as text", async () => {
  using tracker = trackMemory({ device });
  await findingsOf(async () => {
    overwrite('<b>twice');
    device.queue.writeBuffer(rawBuffer('<i>only written', 2048), 0, Uint32Array.of(1));
    rawTexture('only made').destroy();
    using uploaded = makeUnique(device, Uint8Array.of(1, 2, 3), { label: 'only uploaded' });
    using read = makeUnique(device, Uint8Array, uploaded.length, { label: 'read' });
    await read.read();
  });
  await checkChurn(() => device.createSampler({ label: '<script>' })).catch(() => {});
  const page = tracker.toHtml();
  const summariesOf = (id) =>
    [
      ...new RegExp(`<section id="${id}">.*?</section>`, 's')
        .exec(page)[0]
        .matchAll(/<summary><b>(.*?)<\/b>(.*?), at (.*?)<\/summary>/g),
    ].map(([, figure, what]) => figure + what);
  expect(summariesOf('misuse')).toEqual([
    expect.stringMatching(/^overwritten, 1 time: the buffer &#60;b&#62;twice was/),
  ]);
  expect(summariesOf('churn')).toEqual([
    'churn, 8 times: the sampler &#60;script&#62; is made again and again',
  ]);
  expect(summariesOf('unused')).toEqual([
    '2 KiB in 1 allocation: the buffer &#60;i&#62;only written was never used',
    '64 bytes in 1 allocation: the texture only made was never used',
    '3 bytes in 1 allocation: the buffer only uploaded was never used',
  ]);
  expect(page).toMatch(/overwritten at<\/p><ol><li class="own">.*sanitize\.spec\.ts/);
  expect(page).not.toContain('<script');
});

test('its memory is the same after 10,000 frames as after 5,000, with a finding in each', () => {
  const { grownBytes, counts } = JSON.parse(
    script('--expose-gc', 'spec/testing/fixtures/long-run.mts'),
  );
  // The first could be a placeholder that is filled late.
  expect(counts).toEqual([9999]);
  // One record or stack that stayed from each frame would be more than this.
  expect(grownBytes).toBeLessThan(5000 * 150);
});
