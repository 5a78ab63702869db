/** What the lab extension lends to widgets, so that each need not bring the view along. */
import type { Source } from '../view/protocol';

/** Which runs a widget shows, and which kernel made it. */
export interface Origin {
  /** Its own, which its cell's output has too. */
  key: string;
  ids: string[];
  /** Of each run, with spaces between. */
  uid: string;
  kernelId: string;
  browse: boolean;
  /** Its view belongs in the right sidebar. */
  docked?: boolean;
}

export interface Host {
  version: string;
  mountRuns(element: HTMLElement, source: Source, origin: Origin): () => void;
  /** Show the run in the right sidebar. Only JupyterLab has this, and the next three. */
  dock?: (source: Source, origin: Origin) => void;
  /** Offer the kernel's answers to the cell's output. Returns the function that takes that back. */
  connect?: (source: Source, origin: Origin) => () => void;
  openTensorBoard?: (origin: Origin) => void;
  /** Reach the run through the Jupyter server, for when its kernel is busy or gone. */
  throughServer?: (origin: Origin) => Source;
}

const KEY = Symbol.for('jupyter-expman');

export function lend(host: Host): void {
  Reflect.set(globalThis, KEY, host);
}

export function borrow(): Host | undefined {
  return Reflect.get(globalThis, KEY) as Host | undefined;
}
