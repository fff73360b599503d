import { runInThisContext } from 'node:vm';

/**
 * Node's own `process`. A test runner's sandbox has a copy, whose `env` the Vulkan loader cannot
 * see and whose module loader cannot load `webgpu`.
 */
export const hostProcess = runInThisContext('process') as NodeJS.Process;

/** Runs `action` with some variables set. They are put back, so child processes inherit none. */
export function withEnvironment<T>(variables: Record<string, string>, action: () => T): T {
  const { env } = hostProcess;
  const before = Object.keys(variables).map((name) => [name, env[name]] as const);
  Object.assign(env, variables);
  try {
    return action();
  } finally {
    for (const [name, value] of before) {
      if (value === undefined) Reflect.deleteProperty(env, name);
      else env[name] = value;
    }
  }
}
