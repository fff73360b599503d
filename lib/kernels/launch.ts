// Turns a copy or fill between bindable regions into a command, and that into dispatches.

import { visitCopy, type AccessVisitor, type Command } from '../commands/command.js';
import type { PassEncoder } from '../commands/pass-encoder.js';
import { RangeCopy, type RangeEncoder } from '../commands/ranges.js';
import type { Region } from '../commands/region.js';
import { VEC4, WORD } from '../core/alignment.js';
import { Layout } from '../core/layout.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import type { CommandTarget } from '../execution/command-target.js';
import { BindGroups } from './bind-groups.js';
import { hasImmediates, PARAMETER_BYTES, PARAMETER_WORDS, PATTERN_WORDS } from './copy-shader.js';
import type { Copy } from './kernel.js';
import { Pipelines } from './pipelines.js';
import { planCopy, type PlanContext } from './plan.js';
import { encodeTable, isRange } from './ranges.js';

/** What a copy reads: a buffer, or for a fill the four words that repeat. */
type Source = DeviceBuffer | readonly number[];

/** Records a copy or conversion between regions of one length, above 0, that share no word. */
export function launchCopy(target: CommandTarget, source: Region, destination: Region): void {
  const { allocation, layout: to } = destination;
  const from = source.layout;
  if (source.type === destination.type && isRange(source) && isRange(destination)) {
    const { byteOffset, byteLength } = to;
    target.add(
      new RangeCopy(RANGES, source.allocation, from.byteOffset, allocation, byteOffset, byteLength),
    );
    return;
  }
  const conversion =
    source.type === destination.type ? null : { from: source.type, to: destination.type };
  const copy = { from, to, conversion };
  target.add(new KernelCommand(source, source.buffer, destination, copy), to.byteLength);
}

/** Records a fill with 16 bytes that repeat. The region's first element gets them from `phase` on. */
export function launchFill(
  target: CommandTarget,
  pattern: Uint32Array,
  phase: number,
  destination: Region,
): void {
  const { allocation, layout } = destination;
  const { size, byteOffset, byteLength, length } = layout;
  // Kernels read the pattern as an endless buffer, starting at the destination's own address.
  const words = rotated(pattern, (byteOffset + VEC4 - (phase % VEC4)) % VEC4);
  const word = words[0]!;
  if (word === words[1] && word === words[2] && word === words[3] && isRange(destination)) {
    target.add(new RangeCopy(RANGES, null, word, allocation, byteOffset, byteLength));
    return;
  }
  const copy = { from: new Layout(size, byteOffset, length), to: layout, conversion: null };
  target.add(new KernelCommand(null, [...words], destination, copy), byteLength);
}

/** The pattern with each byte moved `bytes` places up. */
function rotated(pattern: Uint32Array, bytes: number): Uint32Array {
  if (bytes === 0) return pattern;
  const bits = 8 * (bytes % WORD);
  const word = (index: number): number => pattern[(index - Math.floor(bytes / WORD)) & 3]!;
  return pattern.map((_, at) => (word(at) << bits) | ((word(at - 1) >>> 1) >>> (31 - bits)));
}

/** A copy or fill that gets dispatches of its own. */
class KernelCommand implements Command {
  readonly outsidePass = false;

  constructor(
    readonly sourceRegion: Region | null,
    readonly source: Source,
    readonly destination: Region,
    readonly copy: Copy,
  ) {}

  visit(visitor: AccessVisitor): void {
    visitCopy(visitor, this.sourceRegion, this.destination);
  }

  encode(pass: PassEncoder): void {
    encodeCopy(pass, this.source, this.destination.buffer, this.copy);
  }
}

const RANGES: RangeEncoder = {
  encodeTable,

  // A range that has no others to be merged with is spared the table.
  encodeOne(pass, { source, from, destination, to, byteLength }) {
    const bytes = (byteOffset: number): Layout => new Layout(1, byteOffset, byteLength);
    const copy = { from: bytes(source ? from : to), to: bytes(to), conversion: null };
    encodeCopy(pass, source?.buffer ?? [from, from, from, from], destination.buffer, copy);
  },
};

/** Reused, because making a typed array costs more than the call that it is passed to. */
const parameters = /* @__PURE__ */ new Uint32Array(PARAMETER_WORDS);

function encodeCopy(
  pass: PassEncoder,
  source: Source,
  destination: DeviceBuffer,
  copy: Copy,
): void {
  const { device } = pass;
  const groups = device.get(BindGroups);
  const pipelines = device.get(Pipelines);
  const sourceBuffer = source instanceof DeviceBuffer ? source : null;
  const context: PlanContext = {
    limits: device.limits,
    source: source === destination ? 'sameBuffer' : sourceBuffer ? 'otherBuffer' : 'pattern',
    hasWholeVectors: destination.size % VEC4 === 0 && (sourceBuffer?.size ?? 0) % VEC4 === 0,
    isReady: (shader, byteLength) => pipelines.isReady(shader, byteLength),
  };
  for (const dispatch of planCopy(copy, context)) {
    const { binding } = dispatch;
    const { pipeline, layouts } = pipelines.get(dispatch.shader);
    pass.compute(pipeline);
    const bindsSource = binding === 'otherBuffer' || binding === 'otherWindow';
    const buffers = bindsSource ? [destination, sourceBuffer!] : [destination];
    const windows = [dispatch.destinationWindow, dispatch.sourceWindow];
    pass.bind(0, groups.ofWindows(layouts[0]!, buffers, windows));

    if (binding === 'pattern') parameters.set(source as number[]);
    parameters.set(dispatch.parameters, PATTERN_WORDS);
    if (hasImmediates(device.limits)) {
      pass.setImmediates(parameters.buffer);
    } else {
      const { buffer, byteOffset, words } = pass.uniforms.reserve(PARAMETER_BYTES, PARAMETER_BYTES);
      words.set(parameters, byteOffset / WORD);
      pass.bind(1, groups.ofUniform(layouts[1]!, buffer, PARAMETER_BYTES), byteOffset);
    }
    pass.dispatch(dispatch.workgroups[0], dispatch.workgroups[1]);
  }
}
