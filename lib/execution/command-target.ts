import { CommandList } from '../commands/command-list.js';
import type { Command } from '../commands/command.js';
import { PassEncoder } from '../commands/pass-encoder.js';
import type { DeviceState } from '../device/device-state.js';
import type { EncoderWork } from './encoder-work.js';
import { UniformBuffer, UploadBuffer } from './upload-buffer.js';

/** Records the commands of one checked call, such as a `copy`. It must not refuse that call. */
export type Operation = (target: CommandTarget) => void;

/**
 * Where operations put their commands and host bytes. There are two kinds: the device's timeline,
 * which the library submits, and a scope that records into an encoder which the user submits.
 */
export abstract class CommandTarget {
  readonly uploads: UploadBuffer;
  readonly uniforms: UniformBuffer;
  /** What it has put into a user's encoder. The timeline has none. */
  readonly encoderWork: EncoderWork | undefined;
  /** The commands that have not been encoded yet. */
  protected list = new CommandList();

  constructor(
    readonly device: DeviceState,
    mayStage: boolean,
  ) {
    this.uploads = new UploadBuffer(device, mayStage);
    this.uniforms = new UniformBuffer(device);
  }

  /** Records an operation that was given a policy. */
  abstract record(operation: Operation): void;

  /** Called when the scope of that policy ends. */
  abstract endScope(): void;

  /** Called in place of `endScope` if the policy is collected while its work is pending. */
  abstract abandonScope(): void;

  /** A number that changes whenever the pending work is submitted. It is 0 while there is none. */
  abstract get pendingWork(): number;

  /**
   * Marks a point at which a long operation may be submitted, or should be if it is `urgent`. No
   * scratch may hold live data there.
   */
  abstract endPart(urgent: boolean): void;

  /** `workBytes` is what the command writes, if that can be enough to keep the GPU busy. */
  add(command: Command, workBytes = 0): void {
    this.list.add(command, workBytes);
  }

  /** Encodes the list after the host bytes that it reads, into `encoder` or else into a new one. */
  protected encode(list: CommandList, encoder?: GPUCommandEncoder): PassEncoder {
    const pass = new PassEncoder(this.device, this.uniforms, encoder);
    this.uploads.send(pass);
    list.encode(pass);
    pass.endPass();
    // Kernels write their parameters while they are encoded, so these can only be sent now.
    this.uniforms.send(pass);
    return pass;
  }

  /** Gives up the pages of host bytes, once every command that reads them has been submitted. */
  protected recyclePages(): void {
    this.uploads.recycle(true);
    this.uniforms.recycle(true);
  }

  /** Destroys them instead, so that commands which still read them fail and never see other bytes. */
  protected destroyPages(): void {
    this.uploads.recycle(false);
    this.uniforms.recycle(false);
  }
}
