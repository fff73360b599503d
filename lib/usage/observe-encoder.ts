// Notes what the commands of a command encoder use.

import { texelBlock } from '../core/texture-formats.js';
import type { Method } from '../device/patch.js';
import { observePass } from './observe-pass.js';
import { activeRecording, Interceptor, noting, type Recording } from './recording.js';
import { setRecord, textureUse, trackedBuffer, trackedQuerySet } from './records.js';
import { SIZE_KEYS, tripleOf } from './texel-extent.js';
import { BIND, HAS_UNKNOWN_VIEWS, READ, Use, WHOLE, WRITE, type Mode } from './tracked.js';

const QUERY_BYTES = 8;

function bytes(raw: GPUBuffer, offset: number, size: number | undefined, mode: Mode): Use {
  const buffer = trackedBuffer(raw);
  return buffer.use(offset, size === undefined ? buffer.end : offset + size, mode);
}

function queries(querySet: GPUQuerySet): Use {
  // A query set holds nothing that a read could fetch, so how it is used does not matter.
  return new Use(trackedQuerySet(querySet), 0, WHOLE, READ);
}

/** The buffer side of a copy of texels. Its gaps are not followed, so it is never a plain `WRITE`. */
function rows(info: GPUTexelCopyBufferInfo, texture: GPUTexture, size: unknown, mode: Mode): Use {
  const block = texelBlock(texture.format);
  const [width, height, depth] = tripleOf(size, SIZE_KEYS, 1);
  const { buffer, offset = 0, bytesPerRow = 0, rowsPerImage = 0 } = info;
  const rowsBefore = rowsPerImage * (depth - 1) + height / block.height - 1;
  return bytes(
    buffer,
    offset,
    bytesPerRow * rowsBefore + (width / block.width) * block.byteLength,
    mode,
  );
}

function noteCopy(recording: Recording, source: GPUBuffer, ...rest: unknown[]): void {
  // The short form is (source, destination, size).
  const [from, destination, to, given] = (
    typeof rest[0] === 'object' ? [0, rest[0], 0, rest[1]] : rest
  ) as [number, GPUBuffer, number, number | undefined];
  const size = given ?? trackedBuffer(source).end - from;
  recording.addCommand([bytes(source, from, size, READ), bytes(destination, to, size, WRITE)]);
}

type PassDescriptor = Partial<GPURenderPassDescriptor> | undefined;

function beginPass(original: Method): Method {
  return function (...args: PassDescriptor[]) {
    const recording = activeRecording(this);
    if (!recording) return original.apply(this, args as never[]);
    const given = args[0]?.colorAttachments;
    // Any other iterable might be one that can be read only once.
    if (given && !Array.isArray(given)) {
      args[0] = Object.create(args[0]!, {
        colorAttachments: { value: [...(given as Iterable<unknown>)] },
      }) as PassDescriptor;
    }
    notePass(recording, args[0] ?? {});
    const pass = original.apply(this, args as never[]) as object;
    observePass(pass, recording);
    return pass;
  };
}

function notePass(recording: Recording, descriptor: NonNullable<PassDescriptor>): void {
  const {
    colorAttachments = [],
    depthStencilAttachment,
    occlusionQuerySet,
    timestampWrites,
  } = descriptor;
  const views = [...colorAttachments].flatMap((each) => [each?.view, each?.resolveTarget]);
  const targets = [...views, depthStencilAttachment?.view].flatMap((view) =>
    view ? [textureUse(view, BIND)] : [],
  );
  const querySets = [occlusionQuerySet, timestampWrites?.querySet].flatMap((each) =>
    each ? queries(each) : [],
  );
  recording.addCommand([...targets.filter((use) => use !== null), ...querySets]);
  if (targets.includes(null)) recording.scope.addUnknown(HAS_UNKNOWN_VIEWS);
}

type Texels = GPUTexelCopyTextureInfo;
const flushFirst = noting((recording) => recording.recorder?.flush());

export const encoders = new Interceptor({
  beginComputePass: beginPass,
  beginRenderPass: beginPass,
  copyBufferToBuffer: noting(noteCopy),
  clearBuffer: noting((recording, buffer: GPUBuffer, offset?: number, size?: number) =>
    recording.addCommand([bytes(buffer, offset ?? 0, size, WRITE)]),
  ),
  copyBufferToTexture: noting(
    (recording, from: GPUTexelCopyBufferInfo, to: Texels, size: unknown) => {
      const uses = [rows(from, to.texture, size, READ), textureUse(to.texture, BIND)!];
      recording.addCommand(uses, { sides: [null, to], size });
    },
  ),
  copyTextureToBuffer: noting(
    (recording, from: Texels, to: GPUTexelCopyBufferInfo, size: unknown) => {
      const uses = [textureUse(from.texture, READ)!, rows(to, from.texture, size, BIND)];
      recording.addCommand(uses, { sides: [from, null], size });
    },
  ),
  copyTextureToTexture: noting((recording, from: Texels, to: Texels, size: unknown) => {
    const uses = [textureUse(from.texture, READ)!, textureUse(to.texture, BIND)!];
    recording.addCommand(uses, { sides: [from, to], size });
  }),
  resolveQuerySet: noting(
    (
      recording,
      querySet: GPUQuerySet,
      _first: number,
      count: number,
      to: GPUBuffer,
      offset: number,
    ) => recording.addCommand([queries(querySet), bytes(to, offset, count * QUERY_BYTES, WRITE)]),
  ),
  writeTimestamp: noting((recording, querySet: GPUQuerySet) =>
    recording.addCommand([queries(querySet)]),
  ),
  pushDebugGroup: flushFirst,
  popDebugGroup: flushFirst,
  insertDebugMarker: flushFirst,
  finish: (original) =>
    function (...args) {
      const recording = activeRecording(this);
      recording?.recorder?.flush();
      const commands = original.apply(this, args) as GPUCommandBuffer;
      if (!recording) return commands;
      recording.isFinished = true;
      setRecord(commands, recording);
      recording.scope.finish();
      return commands;
    },
});
