// Notes what the commands of a pass or of a render bundle use.

import { fail, named } from '../core/errors.js';
import type { Method } from '../device/patch.js';
import { activeRecording, Interceptor, noting, Recording, type Wrappers } from './recording.js';
import { BundleRecord, GroupRecord, recordOf, setRecord, trackedBuffer } from './records.js';
import { HAS_UNKNOWN_VIEWS, type Use } from './tracked.js';
import { NEXT_COMMAND } from './usage-scope.js';

/** The most bytes of arguments that an indirect draw or dispatch reads, by its method. */
export const INDIRECT_BYTES = {
  dispatchWorkgroupsIndirect: 12,
  drawIndirect: 16,
  drawIndexedIndirect: 20,
};

function noteGroup({ scope, observedSince }: Recording, group: unknown, hasOffsets: boolean): void {
  const record = recordOf(group);
  if (scope.journal.length === 0) scope.startCommand();
  if (!(record instanceof GroupRecord)) return scope.addUnknown(observedSince);
  const uses = hasOffsets ? record.dynamicUses : record.uses;
  scope.check(uses, record);
  if (record.hostBytes) {
    if (scope.kind === 'render bundle') refuseHostBytes(record);
    record.hostBytes.retain(group as GPUBindGroup);
    scope.dependents.push(record.hostBytes);
  }
  scope.add(uses);
  if (record.hasUnknownView) scope.addUnknown(HAS_UNKNOWN_VIEWS);
}

function refuseHostBytes({ label }: GroupRecord): never {
  return fail(
    'usage',
    `A render bundle cannot use the group ${named(label)}: its host bytes last for only one submit. ` +
      'Bind a pointer, and copy to that.',
  );
}

function noteRead({ scope }: Recording, raw: GPUBuffer, offset = 0, size?: number): void {
  const buffer = trackedBuffer(raw);
  const uses = buffer.read(offset, size === undefined ? buffer.end : offset + size);
  if (scope.journal.length === 0) scope.startCommand();
  scope.check(uses);
  scope.add(uses);
}

// A frame makes these three calls for each draw, so each has a wrapper of its own to be optimized.
const HOT: Wrappers = {
  setBindGroup: (original) =>
    function (...args: unknown[]) {
      const recording = activeRecording(this);
      if (recording && args[1])
        noteGroup(recording, args[1], args.length > 2 && hasOffsets(args[2], args[4]));
      // A call with a known number of arguments is the one that the engine makes fast.
      if (args.length === 2) return original.call(this, args[0] as never, args[1] as never);
      return Reflect.apply(original, this, args) as unknown;
    },
  setVertexBuffer: (original) =>
    function (...args: unknown[]) {
      const recording = activeRecording(this);
      if (recording && args[1])
        noteRead(recording, args[1] as GPUBuffer, args[2] as number, args[3] as number);
      return Reflect.apply(original, this, args) as unknown;
    },
  setIndexBuffer: (original) =>
    function (...args: unknown[]) {
      const recording = activeRecording(this);
      if (recording)
        noteRead(recording, args[0] as GPUBuffer, args[2] as number, args[3] as number);
      return Reflect.apply(original, this, args) as unknown;
    },
};

function hasOffsets(offsets: unknown, count: unknown): boolean {
  return offsets !== undefined && (count ?? (offsets as unknown[] | null)?.length) !== 0;
}

const INDIRECT = Object.fromEntries(
  Object.entries(INDIRECT_BYTES).map(([name, size]) => [
    name,
    noting((recording, buffer: GPUBuffer, offset: number) =>
      noteRead(recording, buffer, offset, size),
    ),
  ]),
);

function noteBundles(
  { scope, observedSince }: Recording,
  bundles: readonly GPURenderBundle[],
): void {
  const records = bundles.map((bundle) => (recordOf(bundle) as FinishedBundle | undefined)?.record);
  for (const record of records) {
    if (!record) continue;
    // Until its first execution is submitted, memory that was freed since is held for the bundle.
    const live = record.scope.isOpen
      ? record.uses.filter(({ tracked }) => !tracked.isFreed)
      : record.uses;
    scope.check(live, record.scope);
  }
  if (records.includes(undefined))
    scope.tracker.reportUnseenBundle(bundles[records.indexOf(undefined)]?.label ?? '');
  for (const record of records) {
    scope.addUnknown(record ? record.scope.blindUntil : observedSince);
    if (!record) continue;
    scope.add(record.uses);
    if (record.scope.isOpen) scope.dependents.push(record);
  }
}

const passes = new Interceptor({
  ...HOT,
  ...INDIRECT,
  executeBundles: (original) =>
    function (given: Iterable<GPURenderBundle>) {
      // The iterable may be one that can be read only once.
      const bundles = [...given];
      const recording = activeRecording(this);
      if (recording) noteBundles(recording, bundles);
      return original.call(this, bundles as never);
    },
  end: noting((recording) => {
    recording.scope.isPassOpen = false;
    recording.scope.journal.push(NEXT_COMMAND);
  }),
});

export function observePass(pass: object, recording: Recording): void {
  recording.scope.isPassOpen = true;
  setRecord(pass, recording);
  passes.install(pass);
  recording.scope.listener?.drawingBegan(pass, recording.scope);
}

/** What hangs off a bundle. It keeps the recording, and with that the scope open, while the bundle lives. */
export interface FinishedBundle {
  readonly recording: Recording;
  readonly record: BundleRecord;
}

function finishBundle(original: Method): Method {
  return function (...args) {
    const bundle = original.apply(this, args) as GPURenderBundle;
    const recording = recordOf(this) as Recording;
    const { scope } = recording;
    recording.isFinished = true;
    scope.label ||= bundle.label;
    const record = new BundleRecord(scope, [
      ...new Set((scope.journal as (Use[] | null)[]).flatMap((step) => step ?? [])),
    ]);
    setRecord(bundle, { recording, record });
    if (!scope.hasCommands) scope.close(true);
    return bundle;
  };
}

export const bundleEncoders = new Interceptor({ ...HOT, ...INDIRECT, finish: finishBundle });
