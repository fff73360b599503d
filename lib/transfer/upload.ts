import type { Region } from '../core/region.js';
import type { Recording } from '../execution/recording.js';
import { move } from './move.js';

/** Captures packed host bytes, and records their move to a checked region of the same length. */
export function upload(recording: Recording, bytes: Uint8Array, destination: Region): void {
  const { inbox } = recording;
  const { type } = destination;
  for (let done = 0; done < bytes.length; done += inbox.capacity) {
    if (done > 0) recording.checkpoint();
    const part =
      bytes.length > inbox.capacity ? bytes.subarray(done, done + inbox.capacity) : bytes;
    const source = inbox.put(part, type);
    move(recording, source, destination.slice(done / type.size, source.length));
  }
}
