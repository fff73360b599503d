import type { DeviceBuffer } from '../core/device-buffer.js';
import { fail, named } from '../core/errors.js';
import type { Layout } from '../core/layout.js';
import type { Region } from '../core/region.js';
import { Gate, holdsOf } from './holds.js';
import { Inbox } from './inbox.js';
import { Recorder } from './recorder.js';
import type { Command, Operation, Recording } from './recording.js';

/** Work on its way into a user's encoder, which holds the device's frees until it ends. */
export class EncoderScope extends Gate implements Recording {
  readonly inbox: Inbox;
  readonly last = undefined;
  readonly #encoder: GPUCommandEncoder;
  readonly #reserved = new Map<DeviceBuffer, Layout[]>();
  #commands: Command[] = [];

  constructor(
    readonly device: GPUDevice,
    encoder: GPUCommandEncoder,
  ) {
    super();
    this.inbox = new Inbox(device, false);
    this.#encoder = encoder;
    holdsOf(device).scopes.add(this);
  }

  /** Encodes an operation at once and leaves no pass open, since the user encodes next. */
  run(operation: Operation): void {
    this.#commands = [];
    operation(this);
    const recorder = new Recorder(this.device, this.inbox, this.#encoder);
    for (const command of this.#commands) command.encode(recorder);
    recorder.endPass();
    this.inbox.send(recorder);
  }

  record(command: Command): void {
    this.#commands.push(command);
  }

  uses(source: Region | null, destination: Region): void {
    // Mapping staging that the encoder reads would void the user's submit.
    if (source?.buffer.mappable) this.#reserve(source);
    this.#reserve(destination);
  }

  checkpoint(): void {
    // Only the user can submit this work.
  }

  end(): void {
    this.inbox.recycle();
    this.#reserved.clear();
    holdsOf(this.device).open(this);
  }

  /** Whether the encoder has work to do on `region`, or on the staging that reading it would map. */
  reserves({ buffer, layout }: Region): boolean {
    const meets = (other: Layout): boolean =>
      buffer.mappable || (other.byteOffset < layout.end && layout.byteOffset < other.end);
    return this.#reserved.get(buffer)?.some(meets) ?? false;
  }

  #reserve({ buffer, layout }: Region): void {
    const layouts = this.#reserved.get(buffer);
    if (layouts) layouts.push(layout);
    else this.#reserved.set(buffer, [layout]);
  }
}

/** Refuses to bring to the host what an open scope's encoder may not have written yet. */
export function checkUnreserved(region: Region): void {
  for (const scope of holdsOf(region.device).scopes) {
    if (scope instanceof EncoderScope && scope.reserves(region)) {
      fail(
        'usage',
        `Cannot read or map ${named(region.label)}: an open recordInto scope has work on it. ` +
          'Submit the encoder and end that scope first.',
      );
    }
  }
}
