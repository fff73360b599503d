// Sources of bytes for `copyStream` and `openStream`.

/** Gives the bytes in chunks of these sizes, in turn. */
export async function* inChunks(bytes: Uint8Array, ...sizes: number[]) {
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    yield bytes.subarray(at, (at += sizes[turn % sizes.length]));
  }
}

/** A stream that gives these chunks and then stays silent. It notes why it was cancelled. */
export function stalling(...chunks: unknown[]) {
  const reasons: unknown[] = [];
  const stream = new ReadableStream({
    start: (controller) => chunks.forEach((chunk) => controller.enqueue(chunk)),
    cancel: (reason) => void reasons.push(reason),
  });
  return { stream, reasons };
}
