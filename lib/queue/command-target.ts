import type { CommandLog } from '../commands/command-log.js';
import { PassEncoder } from '../commands/pass-encoder.js';
import type { RangeTable } from '../commands/range-table.js';
import { Scheduler, type StepVisitor } from '../commands/schedule.js';
import type { DeviceState } from '../device/device-state.js';
import { UniformPages, UploadPages } from '../staging/pages.js';
import { StagedPart } from '../staging/staged-part.js';
import type { Dependent, UsageScope } from '../usage/usage-scope.js';

/** What carries out an operation that has passed every check: a policy, or the lack of one. */
export interface Executor {
  /** The scope of the user's encoder that the work goes into. It is null for the timeline. */
  readonly scope: UsageScope | null;
  /** Starts an operation with these hazards, or throws with nothing changed. `end` has to follow. */
  begin(hazards: number): CommandTarget;
  end(): void;
}

/** Records the commands of one checked call, such as a `copy`. It must not refuse that call. */
export type Operation = (target: CommandTarget) => void;

export function run(executor: Executor, hazards: number, operation: Operation): void {
  const target = executor.begin(hazards);
  try {
    operation(target);
  } finally {
    executor.end();
  }
}

/** The kernels supply this, so that this layer needs to know none of them. */
export type TableEncoder = (pass: PassEncoder, log: CommandLog, table: RangeTable) => void;

class DeviceScheduler extends Scheduler {
  constructor(device: DeviceState) {
    super(device.limits);
  }
}

/**
 * Where operations put their commands and host bytes. There are two kinds: the device's timeline,
 * which the library submits, and an encoder which the user submits.
 */
export abstract class CommandTarget {
  readonly uploads: UploadPages;
  readonly uniforms: UniformPages;
  /** Whoever adds a range to the log sets this. */
  tableEncoder: TableEncoder | null = null;

  constructor(
    readonly device: DeviceState,
    readonly log: CommandLog,
    firstPageSize: number,
    /** Whether uploads can go through mapped staging, which has to be submitted soon. */
    readonly canStage: boolean,
  ) {
    // The pages of a user's encoder must not refer to it, or it could not be collected.
    const stage = canStage ? (size: number) => this.#stage(size) : undefined;
    this.uploads = new UploadPages(device, firstPageSize, stage);
    this.uniforms = new UniformPages(device, firstPageSize);
  }

  /** Tells `dependent` when the work that has been recorded so far is submitted. */
  abstract keepUntilSubmit(dependent: Dependent, stagedBytes?: number): void;

  /** Marks a point at which a long operation may be submitted. No scratch may hold live data there. */
  abstract endPart(): void;

  /** Encodes the log, into `encoder` or else into a new one, and sends the host bytes that it reads. */
  protected encode(encoder?: GPUCommandEncoder): PassEncoder {
    const { device, log } = this;
    const pass = new PassEncoder(device, this.uniforms, encoder);
    const visitor: StepVisitor = {
      command: (command) => command.encode(pass),
      table: (table) => this.tableEncoder!(pass, log, table),
    };
    this.uploads.send(pass);
    device.get(DeviceScheduler).run(log, visitor);
    pass.endPass();
    // Kernels write their parameters while they are encoded, so these can only be sent now.
    this.uniforms.send(pass);
    return pass;
  }

  #stage(byteLength: number): StagedPart | null {
    const part = StagedPart.open(this.device, byteLength);
    if (!part) return null;
    // If the host had no room for it, the submit fails, and the cause is looked for in the log.
    this.log.slotOfBuffer(part.staging.buffer);
    this.keepUntilSubmit(part, part.staging.size);
    return part;
  }
}
