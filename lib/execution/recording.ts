import type { Region } from '../core/region.js';
import type { Inbox } from './inbox.js';
import type { Recorder } from './recorder.js';

/** GPU work that has been validated and waits to be encoded. */
export interface Command {
  encode(recorder: Recorder): void;
}

/** Where an operation puts its commands: the device's timeline, or a user's encoder. */
export interface Recording {
  readonly device: GPUDevice;
  /** Carries the operation's host bytes to the GPU. */
  readonly inbox: Inbox;
  /** The latest command, if it is not encoded yet and so can still take on more work. */
  readonly last: Command | undefined;
  /** `workBytes` is what the command writes, if that can be enough to keep the GPU busy. */
  record(command: Command, workBytes?: number): void;
  /** Declares what a command reads and writes, so that a failure reaches the right reads. */
  uses(source: Region | null, destination: Region): void;
  /** Marks a point where no scratch holds live data, so that a full batch may be submitted. */
  checkpoint(): void;
}

export type Operation = (recording: Recording) => void;
