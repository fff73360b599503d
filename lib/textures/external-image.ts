// Copies from images that the browser holds. Only the queue can read one, so the copy is made at the call:
// straight into the texture if that can come next, or else into a temporary one that a command copies on.

import { RecordedWork } from '../commands/recorded-work.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { TextureUsage } from '../core/texture-formats.js';
import { captureError } from '../device/error-scopes.js';
import { DeviceTexture } from '../lifetime/device-texture.js';
import { run, type Executor } from '../queue/command-target.js';
import { Timeline } from '../queue/timeline.js';
import { clock, WRITE } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import { recordNativeTexelCopy } from './native-copy.js';
import { TexelBox } from './texel-box.js';

const { COPY_SRC, COPY_DST, RENDER_ATTACHMENT } = TextureUsage;

/** For each class of image, the members that hold its size. */
const SIZES: Record<string, readonly [string, string] | undefined> = {
  ImageBitmap: ['width', 'height'],
  ImageData: ['width', 'height'],
  HTMLCanvasElement: ['width', 'height'],
  OffscreenCanvas: ['width', 'height'],
  HTMLImageElement: ['naturalWidth', 'naturalHeight'],
  HTMLVideoElement: ['videoWidth', 'videoHeight'],
  VideoFrame: ['displayWidth', 'displayHeight'],
};

/** The formats that `copyExternalImageToTexture` can write. */
const FORMATS =
  /^((r|rg|rgba|bgra)8unorm(-srgb)?|(r|rg|rgba)(16|32)float|(r|rg|rgba)16unorm|rgb10a2unorm|rg11b10ufloat)$/;

function sizeMembersOf(value: unknown): readonly [string, string] | undefined {
  return SIZES[Object.prototype.toString.call(value).slice('[object '.length, -1)];
}

export function isExternalImage(value: unknown): value is GPUCopyExternalImageSource {
  return sizeMembersOf(value) !== undefined;
}

export function copyExternalImage(
  source: GPUCopyExternalImageSource,
  box: TexelBox,
  executor: Executor,
): void {
  const { device, texture, format, label } = box;
  const size = sizeMembersOf(source)!.map((member) => Reflect.get(source, member) as number);
  box.checkDestination();
  if (!FORMATS.test(format) || texture.dimension !== '2d') {
    fail(
      'usage',
      `Cannot copy an image to ${named(label)}: WebGPU converts one only to a 2D texture of a unorm or float format.`,
    );
  }
  if ([...size, 1].some((extent, axis) => extent !== box.size[axis])) {
    const remedy = size.includes(0)
      ? 'It is closed, or has not loaded yet'
      : 'Give texels() a size';
    fail(
      'range',
      `The image is ${size.join(' by ')}, but the texels of ${named(label)} are ${box.size.join(' by ')}. ${remedy}.`,
    );
  }
  // Chromium's page crashes if WebGPU is given an `ImageData` whose bytes were transferred.
  if ((source as Partial<ImageData>).data?.length === 0) {
    fail('usage', `Cannot copy the image to ${named(label)}: its bytes were transferred.`);
  }
  const hazards = box.admit(executor, true);
  const timeline = device.get(Timeline);
  timeline.checkOutsideCallback();
  if (!executor.scope && texture.usage & RENDER_ATTACHMENT) {
    if (timeline.uses(box.tracked.resource)) timeline.flush();
    box.control?.checkLive();
    return writeImage(source, box, box);
  }
  const { frees } = device.get(UsageTracker);
  const temporary = DeviceTexture.create(
    device,
    { size, format, usage: COPY_SRC | COPY_DST | RENDER_ATTACHMENT },
    'gpu-ptr scratch',
  );
  frees.enter();
  try {
    const image = new TexelBox(device, temporary.raw, null, {});
    writeImage(source, image, box);
    run(executor, hazards, (target) => recordNativeTexelCopy(target, image, box));
  } finally {
    frees.afterAllWork(temporary.tracked, temporary.size, () => temporary.destroy());
    frees.leave();
  }
}

/**
 * Writes `box`, which is the last argument's texels or stands in for them. The queue's copy is followed
 * as a submit is, so that a read learns if it failed.
 */
function writeImage(
  source: GPUCopyExternalImageSource,
  box: TexelBox,
  { flipY, label }: TexelBox,
): void {
  const { device, texture, mipLevel, origin, size, tracked, backing } = box;
  const destination = { texture, mipLevel, origin: [...origin] };
  const write = (): void => {
    try {
      device.queue.copyExternalImageToTexture({ source, flipY }, destination, [...size]);
    } catch (cause) {
      // The browser throws for an image that has no contents yet, or is from another origin.
      const message = `Cannot copy the image to ${named(label)}. ${(cause as Error).message}`;
      throw new GpuPtrError('usage', message, { cause });
    }
  };
  const outcome = device.ownCall(() => captureError(device.raw, 'validation', write));
  const work = new RecordedWork(device.limits);
  const { start, end, runs } = box.extent();
  work.add(work.addSlot(tracked.resource, backing), start, end, WRITE, tracked.bornAt, clock.now);
  work.setRuns(runs!);
  void device.get(Timeline).results.add(work, outcome);
}
