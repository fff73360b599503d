// Says when a function that is passed to a call runs: before the call returns, or only after it.

import { AST_NODE_TYPES as T, type TSESTree } from '@typescript-eslint/utils';
import type { Call, LibraryTypes } from './library-types.js';
import { methodOf, nameOf, useOf } from './uses.js';

/** The methods of collections and batches that are done with their callback when they return. */
const SYNCHRONOUS = /^(forEach|map|flatMap|filter|reduce|some|every|find|findIndex|encode)$/;
const TIMERS =
  /^(setTimeout|setInterval|setImmediate|queueMicrotask|requestAnimationFrame|requestIdleCallback)$/;
const CANCELLING = /^(clear(Timeout|Interval|Immediate)|cancel(AnimationFrame|IdleCallback))$/;

export function runsAtOnce(types: LibraryTypes, callback: TSESTree.Node): boolean {
  const use = useOf(callback);
  if (use.kind !== 'argument' || ('async' in callback && callback.async)) return false;
  if (types.libraryNameAt(use.node) === 'tidy') return true;
  const method = methodOf(use.node);
  if (!method || !SYNCHRONOUS.test(nameOf(method))) return false;
  return types.isStandardMember(method) || types.isLibraryMember(method);
}

export function isPromiseExecutor(types: LibraryTypes, callback: TSESTree.Node): boolean {
  const use = useOf(callback);
  if (use.kind !== 'argument' || use.node.type !== T.NewExpression) return false;
  return types.typeAt(use.node).getSymbol()?.name === 'Promise';
}

/** Whether a function is given to a timer or a promise. */
export function isDeferred(types: LibraryTypes, callback: TSESTree.Node): boolean {
  const use = useOf(callback);
  return use.kind === 'argument' && defersCallback(types, use.node);
}

/** Whether a call is a timer's or a promise's, which never runs a callback before it returns. */
export function defersCallback(types: LibraryTypes, call: Call): boolean {
  const method = methodOf(call);
  if (method && /^(then|catch|finally)$/.test(nameOf(method)))
    return types.isStandardMember(method);
  return isTimer(types, call);
}

export function isTimer(types: LibraryTypes, call: Call): boolean {
  return isRuntimes(types, call, TIMERS);
}

export function cancelsTimer(types: LibraryTypes, call: Call): boolean {
  return isRuntimes(types, call, CANCELLING);
}

/** The runtime's timers are only declared. One that the program defines may do anything. */
function isRuntimes(types: LibraryTypes, call: Call, names: RegExp): boolean {
  const method = methodOf(call);
  const name = method ? nameOf(method) : call.callee.type === T.Identifier ? call.callee.name : '';
  return names.test(name) && types.calleeAt(call)?.getSourceFile().isDeclarationFile === true;
}
