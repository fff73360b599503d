// Rewrites a browser's stacks, which name places in bundles, so that they name the app's sources.

import { SourceMap, type SourceMapPayload, type SourceMapping } from 'node:module';
import { unescape } from 'node:querystring';
import { isUsers, withPackage } from '../testing/stacks/frames.js';

/** A frame with an address, as V8 writes it or as the other engines do. */
const FRAME = /^(?:\s+at (?:async )?(?:(.*?) \()?|(.*?)@)([a-z][\w+.-]*:.+?):(\d+):(\d+)\)?$/;
const MAP_COMMENT = /^\/\/[#@] sourceMappingURL=(\S+)\s*$/gm;
/** A function's name that is this short is taken for a minifier's. */
const MINIFIED_NAME = /^[\w$]{1,3}$/;

/** Gives the text at an address, or null if there is none. */
export type Load = (url: string) => Promise<string | null>;

interface ScriptMap {
  readonly map: SourceMap;
  /** What the map's sources are relative to. */
  readonly base: string;
  readonly sourceRoot: string;
}

interface Frame {
  readonly name: string;
  readonly place: string;
  readonly isMapped: boolean;
}

/** Maps the stacks of one document. It loads each script and its map once. */
export class StackMapper {
  readonly #load: Load;
  readonly #maps = new Map<string, Promise<ScriptMap | null>>();
  readonly #stacks = new Map<string, Promise<string>>();

  constructor(load: Load) {
    this.#load = load;
  }

  map(stack: string): Promise<string> {
    if (!this.#stacks.has(stack)) this.#stacks.set(stack, this.#mapStack(stack));
    return this.#stacks.get(stack)!;
  }

  async #mapStack(stack: string): Promise<string> {
    // A frame with no address is the agent's or Playwright's, or is of code that a test evaluated.
    const matches = stack.split('\n').flatMap((line) => [FRAME.exec(line)].filter((m) => !!m));
    if (matches.length === 0) return stack;
    const frames = await Promise.all(matches.map((match) => this.#mapFrame(match)));
    // Beside the user's mapped source, a script that has no map is somebody else's.
    const hasSource = frames.some((frame) => frame.isMapped && isUsers(format(frame, '')));
    const note = ({ isMapped }: Frame): string => (hasSource && !isMapped ? ', no source map' : '');
    return frames.map((frame) => format(frame, note(frame))).join('\n');
  }

  async #mapFrame([, v8Name, otherName, url, line, column]: RegExpExecArray): Promise<Frame> {
    const name = v8Name ?? otherName ?? '';
    if (!this.#maps.has(url!)) this.#maps.set(url!, this.#loadMap(url!));
    const script = await this.#maps.get(url!);
    const [row, at] = [Number(line) - 1, Number(column) - 1];
    const entry = script?.map.findEntry(row, at) as Partial<SourceMapping> | undefined;
    // Where a line has no mapping, the reader answers with the last one of an earlier line.
    if (!script || !entry?.originalSource || entry.generatedLine !== row) {
      return { name, place: `${url}:${line}:${column}`, isMapped: false };
    }
    const path = pathOf(script.sourceRoot + entry.originalSource, script.base);
    const place = `${path}:${entry.originalLine! + 1}:${entry.originalColumn! + 1}`;
    return { name: withoutMinified(name), place: withPackage(place, url!), isMapped: true };
  }

  async #loadMap(scriptUrl: string): Promise<ScriptMap | null> {
    const script = (await this.#load(scriptUrl)) ?? '';
    const link = [...script.matchAll(MAP_COMMENT)].at(-1)?.[1];
    if (!link) return null;
    try {
      const isInline = link.startsWith('data:');
      const base = isInline ? scriptUrl : new URL(link, scriptUrl).href;
      const json = isInline ? await (await fetch(link)).text() : await this.#load(base);
      const payload = JSON.parse(json ?? '') as SourceMapPayload;
      const sourceRoot = payload.sourceRoot ? payload.sourceRoot.replace(/\/?$/, '/') : '';
      return { map: new SourceMap(payload), base, sourceRoot };
    } catch {
      // Many servers answer for a missing map with the app's own page.
      return null;
    }
  }
}

function format({ name, place }: Frame, note: string): string {
  return name || note ? `    at ${name || 'anonymous'} (${place}${note})` : `    at ${place}`;
}

/** A minifier renames classes and functions, but not methods. */
function withoutMinified(name: string): string {
  const parts = name.replace(/^new /, '').split('.');
  const isKept = (part: string, at: number): boolean => at > 0 || !MINIFIED_NAME.test(part);
  return parts.every(isKept) ? name : parts.filter(isKept).join('.');
}

/** A source's path from the root of the site, which for most apps is that of the project. */
function pathOf(source: string, base: string): string {
  if (!URL.canParse(source, base)) return source;
  const { protocol, pathname } = new URL(source, base);
  const path = protocol === 'file:' ? pathname : pathname.replace(/^\//, '');
  // Unlike `decodeURI`, this does not throw for a percent sign in a file's name.
  return unescape(path);
}
