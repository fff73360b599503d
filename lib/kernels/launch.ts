// Turns a copy or fill between bindable regions into a command, and that into dispatches.

import type { CommandLog } from '../commands/command-log.js';
import type { Command } from '../commands/command.js';
import type { PassEncoder } from '../commands/pass-encoder.js';
import { BYTE_LENGTH, DESTINATION, END, endOfSeries, FROM } from '../commands/range-list.js';
import { HEADER_FIELDS, NEXT, NO_SLOT, RANGE_FIELDS, SOURCE, TO } from '../commands/range-list.js';
import type { RangeTable } from '../commands/range-table.js';
import type { Region } from '../commands/region.js';
import { VEC4, WORD } from '../core/alignment.js';
import { Layout } from '../core/layout.js';
import type { Allocation } from '../lifetime/allocation.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { CommandTarget } from '../queue/command-target.js';
import { READ, WRITE } from '../usage/tracked.js';
import { hasImmediates, PARAMETER_BYTES, PARAMETER_WORDS, PATTERN_WORDS } from './copy-shader.js';
import { KernelGroups } from './kernel-groups.js';
import type { Copy } from './kernel.js';
import { Pipelines } from './pipelines.js';
import { planCopy, type PlanContext } from './plan.js';
import { encodeTable, isRange } from './ranges.js';

/** What a copy reads: a buffer, or for a fill the four words that repeat. */
type Source = DeviceBuffer | readonly number[];

/** A table has to be uploaded. That does not pay for so few ranges, in a log and in the table. */
const FEW_RANGES = { inLog: 4, inTable: 2 };

/** Records a range: a copy that shares no word, or with no `source` a fill with the word `from`. */
export function launchRange(
  target: CommandTarget,
  source: Allocation | null,
  from: number,
  destination: Allocation,
  to: number,
  byteLength: number,
): void {
  target.tableEncoder = encodeRanges;
  target.log.addRange(source, from, destination, to, byteLength);
}

/** Records a copy or conversion between regions of one length, above 0, that share no word. */
export function launchCopy(target: CommandTarget, source: Region, destination: Region): void {
  if (source.type === destination.type && isRange(source) && isRange(destination)) {
    const { allocation, byteOffset, byteLength } = destination;
    return launchRange(
      target,
      source.allocation,
      source.byteOffset,
      allocation,
      byteOffset,
      byteLength,
    );
  }
  const [from, to] = [source.layout, destination.layout];
  const conversion =
    source.type === destination.type ? null : { from: source.type, to: destination.type };
  target.log.accessRegion(source, READ);
  launchKernel(target, source.buffer, destination, { from, to, conversion });
}

/** Records a fill with 16 bytes that repeat. The region's first element gets them from `phase` on. */
export function launchFill(
  target: CommandTarget,
  pattern: Uint32Array,
  phase: number,
  destination: Region,
): void {
  const { allocation, type, byteOffset, byteLength, length } = destination;
  // Kernels read the pattern as an endless buffer, starting at the destination's own address.
  const shift = (byteOffset + VEC4 - (phase % VEC4)) % VEC4;
  const isOneWord =
    pattern[0] === pattern[1] && pattern[0] === pattern[2] && pattern[0] === pattern[3];
  if (isOneWord && isRange(destination)) {
    return launchRange(
      target,
      null,
      rotatedWord(pattern, shift, 0),
      allocation,
      byteOffset,
      byteLength,
    );
  }
  launchKernel(target, rotated(pattern, shift), destination, {
    from: new Layout(type.size, byteOffset, length),
    to: destination.layout,
    conversion: null,
  });
}

function rotated(pattern: Uint32Array, bytes: number): number[] {
  return [0, 1, 2, 3].map((at) => rotatedWord(pattern, bytes, at));
}

/** One word of the pattern with each byte moved `bytes` places up. */
function rotatedWord(pattern: Uint32Array, bytes: number, at: number): number {
  const bits = 8 * (bytes % WORD);
  const index = at - Math.floor(bytes / WORD);
  return (
    ((pattern[index & 3]! << bits) | ((pattern[(index - 1) & 3]! >>> 1) >>> (31 - bits))) >>> 0
  );
}

function launchKernel(
  { log }: CommandTarget,
  source: Source,
  destination: Region,
  copy: Copy,
): void {
  log.accessRegion(destination, WRITE);
  log.add(new KernelCommand(source, destination.buffer, copy), copy.to.byteLength);
}

/** A copy or fill that gets dispatches of its own. */
class KernelCommand implements Command {
  readonly outsidePass = false;

  constructor(
    readonly source: Source,
    readonly destination: DeviceBuffer,
    readonly copy: Copy,
  ) {}

  encode(pass: PassEncoder): void {
    encodeCopy(pass, this.source, this.destination, this.copy);
  }
}

function encodeRanges(pass: PassEncoder, log: CommandLog, table: RangeTable): void {
  const repays =
    log.commandCount - log.objectCount > FEW_RANGES.inLog || table.count > FEW_RANGES.inTable;
  // The other kernels set immediates, for which the pass would have to end before a user's dispatch.
  if (repays || log.work.dispatches.length > 0) return encodeTable(pass, log, table);
  const { numbers } = log.work.ranges;
  for (let series = table.first; series !== END; series = numbers[series + NEXT]! | 0) {
    const slot = numbers[series + SOURCE]! | 0;
    const destination = log.bufferAt(numbers[series + DESTINATION]! | 0);
    for (let at = series + HEADER_FIELDS; at < endOfSeries(numbers, series); at += RANGE_FIELDS) {
      const from = numbers[at + FROM]!;
      const to = new Layout(1, numbers[at + TO]!, numbers[at + BYTE_LENGTH]! | 0);
      const isFill = slot === NO_SLOT;
      const copy = { from: isFill ? to : to.movedTo(from), to, conversion: null };
      encodeCopy(pass, isFill ? [from, from, from, from] : log.bufferAt(slot), destination, copy);
    }
  }
}

/** Reused, because making a typed array costs more than the call that it is passed to. */
const parameters = /* @__PURE__ */ new Uint32Array(PARAMETER_WORDS);

function encodeCopy(
  pass: PassEncoder,
  source: Source,
  destination: DeviceBuffer,
  copy: Copy,
): void {
  const { device, uniforms } = pass;
  const groups = device.get(KernelGroups);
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
    groups.start(layouts[0]!);
    groups.addWindow(destination, dispatch.destinationWindow);
    if (binding === 'otherBuffer' || binding === 'otherWindow')
      groups.addWindow(sourceBuffer!, dispatch.sourceWindow);
    pass.bind(0, groups.finish());

    if (binding === 'pattern') parameters.set(source as number[]);
    parameters.set(dispatch.parameters, PATTERN_WORDS);
    if (hasImmediates(device.limits)) {
      pass.setImmediates(parameters.buffer);
    } else {
      const byteOffset = uniforms.reserve(PARAMETER_BYTES, PARAMETER_BYTES);
      uniforms.words.set(parameters, byteOffset / WORD);
      groups.start(layouts[1]!);
      groups.add(uniforms.page.buffer, 0, PARAMETER_BYTES);
      pass.bindAt(1, groups.finish(), byteOffset);
    }
    pass.dispatch(dispatch.workgroups[0], dispatch.workgroups[1]);
  }
}
