const MAX_REMEMBERED_STACKS = 4096;

/** Remembers what a function gives for each stack, since thousands of allocations share one. */
export function memoizeByStack<T>(compute: (stack: string) => T): (stack: string) => T {
  const results = new Map<string, T>();
  return (stack) => {
    if (!results.has(stack)) {
      if (results.size === MAX_REMEMBERED_STACKS) results.clear();
      results.set(stack, compute(stack));
    }
    return results.get(stack)!;
  };
}
