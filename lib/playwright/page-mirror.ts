// Follows the documents of a page through its navigations, by way of the agent in each.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Frame, Page } from 'playwright-core';
import type { Sighting } from '../testing/sanitizer/tally.js';
import { healthOf, type DeviceHealth } from '../testing/tracker/devices.js';
import { Ledger, type Memory } from '../testing/tracker/ledger.js';
import { loadText } from './load-text.js';
import { PageDocument } from './page-document.js';
import {
  AGENT,
  BINDING,
  type LibraryEvent,
  type Message,
  type Mode,
  type Modes,
} from './protocol.js';

/** How often a snapshot is tried while navigations keep interrupting it. */
const MAX_ATTEMPTS = 5;
/** A hidden page, or one whose clock a test has paused, draws no frame. */
const MAX_FRAME_WAIT_MS = 1000;

const TWO_FRAMES =
  'new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))';

interface RunningCheck {
  readonly mode: Mode;
  readonly onSighting: (sighting: Sighting) => void;
  isEnding: boolean;
}

export class PageMirror {
  /** The ledgers that count the page's memory. */
  readonly #ledgers = new Set<Ledger>();
  readonly #documents = new Map<Frame, PageDocument>();
  /** How many documents have gone that had a device. */
  pastDevices = 0;
  /** The losses of the documents that have gone. A check that they fell in must still fail. */
  #pastHealth = healthOf([]);
  /** How many submits the page has made under the lifetime checks. */
  submitCount = 0;
  /** The checks that are running, each with what it wants to be told. */
  readonly #checks = new Set<RunningCheck>();
  #modes: Modes = { version: 0, wanted: [] };
  /** The time of the event that is being entered in the ledgers. */
  #time = 0;
  /** Settles when every message so far has been entered. */
  #received: Promise<void> = Promise.resolve();

  constructor(readonly page: Page) {}

  /** The documents that the page has now. */
  get documents(): PageDocument[] {
    return [...this.#documents.values()];
  }

  /** The state of the devices of those documents, with the setbacks of the ones that have gone. */
  get health(): DeviceHealth {
    return healthOf([{ health: this.#pastHealth }, ...this.documents]);
  }

  async inject(): Promise<void> {
    const { page } = this;
    const bundle = await readFile(join(__dirname, 'agent.bundle.js'), 'utf8');
    await page.exposeBinding(BINDING, ({ frame }, json: string) => {
      this.#inTurn(() => this.#receive(frame, JSON.parse(json) as Message));
      return this.#modes;
    });
    await page.addInitScript(`(() => {\n${bundle}\nagent.startAgent();\n})();`);
    page.on('framedetached', (frame) => this.#inTurn(() => this.#endDocument(frame)));
  }

  /** Makes a ledger that counts what is allocated from now until `close`. */
  openLedger(): Ledger {
    this.#time = now();
    const ledger = new Ledger(undefined, () => this.#time);
    this.#ledgers.add(ledger);
    return ledger;
  }

  close(ledger: Ledger): void {
    this.#ledgers.delete(ledger);
    ledger.close();
  }

  /**
   * Has every document, and each that loads meanwhile, do what a check needs. It gives the function that
   * ends that, which resolves once `onSighting` has been told all.
   */
  async startMode(
    mode: Mode,
    onSighting: (sighting: Sighting) => void = () => {},
  ): Promise<() => Promise<void>> {
    const check = { mode, onSighting, isEnding: false };
    this.#checks.add(check);
    await this.#sendModes();
    return async () => {
      try {
        await this.#waitForFrame();
        check.isEnding = true;
        await this.#sendModes();
        await this.update();
      } finally {
        this.#checks.delete(check);
      }
    };
  }

  async #sendModes(): Promise<void> {
    const checks = [...this.#checks].filter(({ isEnding }) => !isEnding);
    this.#modes = { version: this.#modes.version + 1, wanted: checks.map(({ mode }) => mode) };
    const call = `globalThis.${AGENT}?.setModes(${JSON.stringify(this.#modes)})`;
    await this.#received;
    const frames = [...this.#documents].filter(([, { hasWebGpu }]) => hasWebGpu);
    // A document that takes the place of one of these asks for the modes by itself.
    await Promise.all(frames.map(([frame]) => frame.evaluate(call).catch(() => {})));
  }

  /** Brings each document's allocations up to date, once the app has finished the frame it is in. */
  async update(endsRound = false): Promise<void> {
    await this.#waitForFrame();
    await this.#snapshot(this.page.mainFrame(), endsRound);
    await this.#received;
    const others = [...this.#documents].filter(
      ([frame, { hasDevice }]) => hasDevice && frame !== this.page.mainFrame(),
    );
    await Promise.all(others.map(([frame]) => this.#snapshot(frame, endsRound)));
    await this.#received;
    this.#time = now();
  }

  /** Engines put off their frees until the end of a frame. */
  async #waitForFrame(): Promise<void> {
    const waiting = new AbortController();
    await Promise.race([
      // Whatever makes this fail makes the snapshot fail too, or is over by then.
      this.page.evaluate(TWO_FRAMES).catch(() => {}),
      delay(MAX_FRAME_WAIT_MS, undefined, { signal: waiting.signal }),
    ]);
    waiting.abort();
  }

  async #snapshot(frame: Frame, endsRound: boolean): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await frame.evaluate(`globalThis.${AGENT}?.sendSnapshot(${endsRound})`);
      } catch (error) {
        if (this.page.isClosed() || attempt === MAX_ATTEMPTS) throw error;
        if (frame.isDetached()) return;
      }
    }
  }

  /** Mapping stacks takes time, and events have to be entered in order. */
  #inTurn(action: () => void | Promise<void>): void {
    this.#received = this.#received.then(action);
    // The next update rejects with it.
    this.#received.catch(() => {});
  }

  async #receive(frame: Frame, message: Message): Promise<void> {
    if (message.isFirst) {
      this.#endDocument(frame);
      const load = (url: string): Promise<string | null> => loadText(frame, url);
      this.#documents.set(frame, new PageDocument(load, this.#enterMemory, this.#enterLibrary));
    }
    this.submitCount += message.submitCount;
    for (const sighting of (await this.#documents.get(frame)?.receive(message)) ?? []) {
      const mode = sighting.kind === 'churn' ? 'churn' : 'sanitize';
      for (const check of this.#checks) if (check.mode === mode) check.onSighting(sighting);
    }
  }

  #endDocument(frame: Frame): void {
    const document = this.#documents.get(frame);
    if (!document) return;
    this.#documents.delete(frame);
    document.end(now());
    if (document.hasDevice) this.pastDevices++;
    const health = healthOf([{ health: this.#pastHealth }, document]);
    this.#pastHealth = { ...health, working: 0, lost: 0 };
  }

  readonly #enterMemory = (memory: Memory, isLive: boolean, time: number): void => {
    this.#time = time;
    memory.countIn(isLive ? [...this.#ledgers] : []);
  };

  readonly #enterLibrary = ([time, series, change]: LibraryEvent): void => {
    this.#time = time;
    for (const { profile } of this.#ledgers) profile.recordLibrary(series, change);
  };
}

function now(): number {
  return performance.timeOrigin + performance.now();
}
